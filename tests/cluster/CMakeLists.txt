find_package(nlohmann_json REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

synod_add_test(cluster_test
  SOURCES client.cc kv_cluster.cc process.cc
          durability_test.cc kv_test.cc parsers_test.cc parts_test.cc programs_test.cc
  LIBRARIES samples_kv synod::gflags PkgConfig::hiredis nlohmann_json::nlohmann_json)
target_include_directories(cluster_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins
                                                ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(cluster_test PRIVATE SYNOD_PROGRAMS="${PROJECT_BINARY_DIR}/bin"
                                                SYNOD_DEMO="${PROJECT_SOURCE_DIR}/scripts/demo")
add_dependencies(cluster_test synod-bench synod-echo synod-election synod-kv)
