# tests/cluster/store_*.cc take the plugin through failing disks and damage, under synod-kv's store.
extract_examples(leveldb.md leveldb_page.h)
synod_add_test(leveldb_test SOURCES keys_test.cc node_test.cc recovery_test.cc
               LIBRARIES test_process synod_leveldb_objects synod::testing)
target_include_directories(leveldb_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
