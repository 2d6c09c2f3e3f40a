find_package(nlohmann_json REQUIRED)

add_subdirectory(ctl)

add_executable(synod-ceiling bench/ceiling.cc)
target_include_directories(synod-ceiling PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(synod-ceiling PRIVATE Threads::Threads)

add_library(bench_process STATIC bench/port.cc bench/process.cc)
target_include_directories(bench_process PUBLIC .)

add_executable(synod-bench bench/allocations.cc bench/cluster.cc bench/costs.cc
               bench/directory.cc bench/file_machine.cc
               bench/ledger_machine.cc bench/load.cc bench/main.cc bench/open_loop.cc bench/relay.cc
               bench/replica.cc bench/report.cc bench/sheet.cc bench/throughput.cc
               bench/scenarios/availability.cc bench/scenarios/calls.cc bench/scenarios/distant.cc
               bench/scenarios/endurance.cc bench/scenarios/groups.cc bench/scenarios/overload.cc
               bench/scenarios/recovery.cc bench/scenarios/spending.cc)
target_link_libraries(synod-bench PRIVATE bench_process synod::synod synod::gflags
                      nlohmann_json::nlohmann_json PkgConfig::synod_xxhash)
add_dependencies(synod-bench synod-ceiling)

pkg_check_modules(libraft QUIET IMPORTED_TARGET raft=0.15.0 libuv)
# It has no Synod code and starts no thread, and ThreadSanitizer reports races inside libuv.
if(libraft_FOUND AND NOT SYNOD_SANITIZE STREQUAL thread)
  add_executable(synod-libraft bench/libraft/main.cc bench/libraft/node.cc)
  target_include_directories(synod-libraft PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(synod-libraft PRIVATE bench_process PkgConfig::libraft
                        PkgConfig::synod_xxhash)
  add_dependencies(synod-bench synod-libraft)
endif()

set_target_properties(synod-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
