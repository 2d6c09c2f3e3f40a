synod_add_test(storage_test
  SOURCES format_test.cc leveldb_test.cc log_test.cc recovery_test.cc
  LIBRARIES synod_test_support synod_storage synod_base)
