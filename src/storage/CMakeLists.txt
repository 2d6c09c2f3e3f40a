synod_add_layer(storage catalog.cc directory.cc format.cc index.cc leveldb_index_store.cc log.cc
                manifest.cc manifest.proto segment_reader.cc segment_writer.cc)
