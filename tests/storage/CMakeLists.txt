find_package(rapidcheck REQUIRED)

synod_add_test(storage_test
  SOURCES copy_on_write_test.cc damage_test.cc disk_fault_test.cc file_system_test.cc format_test.cc
          index_directory_test.cc leveldb_test.cc log_test.cc model_test.cc parts_test.cc
          property_test.cc recovery_test.cc repair_test.cc scrub_test.cc summary_test.cc
          trim_test.cc unreadable_test.cc
  LIBRARIES synod_test_support synod_storage synod_base rapidcheck)
