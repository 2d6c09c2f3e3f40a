pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
find_package(Threads REQUIRED)

add_library(chaos_checker STATIC checker.cc)
target_include_directories(chaos_checker PUBLIC ${PROJECT_SOURCE_DIR}/tests)

synod_add_test(chaos_checker_test SOURCES checker_test.cc LIBRARIES chaos_checker)

# Run by scripts/chaos. It needs root and minutes, so it is not among the tests.
add_executable(synod-chaos cluster.cc connection.cc damage.cc faults.cc faults_data.cc load.cc
               main.cc)
target_link_libraries(synod-chaos
  PRIVATE chaos_checker test_process PkgConfig::hiredis Threads::Threads)
