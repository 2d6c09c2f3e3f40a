extract_examples(log-storage.md log_storage_page.h)
extract_examples(state-machines.md state_machines_page.h)
extract_examples(test-cluster.md test_cluster_page.h)

synod_add_test(testing_test
  SOURCES conformance_test.cc custom_storage_test.cc storage_repair_test.cc test_cluster_test.cc
  LIBRARIES synod_internals synod::testing leveldb::leveldb test_process)
target_include_directories(testing_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
