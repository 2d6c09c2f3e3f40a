# Whoever links this also links synod_base, or the whole library.
add_library(synod_test_support STATIC map_index_store.cc sim_file_system.cc sim_inode.cc)
target_include_directories(synod_test_support PUBLIC ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)

add_library(test_process STATIC ../cluster/process.cc)
target_include_directories(test_process PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_process PUBLIC SYNOD_PROGRAMS="${PROJECT_BINARY_DIR}/bin"
                           PRIVATE SYNOD_TEST_PROGRAMS="${SYNOD_TEST_PROGRAMS}")
