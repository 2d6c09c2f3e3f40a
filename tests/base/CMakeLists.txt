synod_add_test(base_test
  SOURCES direct_write_test.cc directory_sync_test.cc queued_logger_test.cc serial_executor_test.cc
          short_write_test.cc system_test.cc values_test.cc waking_test.cc
  LIBRARIES synod_test_support synod_base)
target_link_options(base_test PRIVATE LINKER:--wrap=pwrite)
