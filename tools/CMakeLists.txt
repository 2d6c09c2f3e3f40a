find_package(nlohmann_json REQUIRED)

add_executable(synod-ceiling bench/ceiling.cc)
target_link_libraries(synod-ceiling PRIVATE Threads::Threads)

add_executable(synod-bench bench/availability.cc bench/cluster.cc bench/directory.cc
               bench/file_machine.cc bench/ledger_machine.cc bench/load.cc bench/main.cc bench/process.cc
               bench/replica.cc bench/report.cc bench/scenarios.cc bench/throughput.cc)
target_include_directories(synod-bench PRIVATE .)
target_link_libraries(synod-bench PRIVATE synod::synod synod::gflags nlohmann_json::nlohmann_json
                      PkgConfig::synod_xxhash)
add_dependencies(synod-bench synod-ceiling)
