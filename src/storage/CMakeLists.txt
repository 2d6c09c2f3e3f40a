synod_add_layer(storage append_queue.cc catalog.cc custom_format.cc custom_groups.cc
                custom_log.cc custom_store.cc damage.cc directory.cc disk_space.cc
                file_names.cc format.cc housekeeper.cc index.cc leveldb_index_store.cc log.cc
                log_background.cc manifest.cc manifest.proto manifest_files.cc segment_reader.cc
                segment_scrubber.cc segment_writer.cc summary.cc)
