synod_add_layer(base bytes.cc meter.cc posix_file_system.cc reporter.cc status.cc thread_pool.cc)
