synod_add_layer(base
  bytes.cc meter.cc posix_file_system.cc queued_logger.cc reporter.cc status.cc thread_pool.cc)
