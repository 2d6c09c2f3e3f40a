# Whoever links this also links synod_base, or the whole library.
add_library(synod_test_support STATIC map_index_store.cc sim_file_system.cc)
target_include_directories(synod_test_support PUBLIC ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
