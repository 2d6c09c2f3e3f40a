find_package(nlohmann_json REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

synod_add_test(kv_store_test
  SOURCES store_damage_test.cc store_expiry_test.cc store_fault_test.cc store_move_test.cc
          store_test.cc store_transaction_test.cc
  LIBRARIES test_process samples_kv synod_leveldb_objects)

synod_add_test(kv_mishap_test
  SOURCES client.cc kv_cluster.cc damage_test.cc disk_test.cc identity_test.cc
  LIBRARIES test_process synod::synod PkgConfig::hiredis)
add_dependencies(kv_mishap_test synod-kv)

# It runs before a sanitizer has set itself up.
add_library(host_shim MODULE host_shim.cc)
target_compile_options(host_shim PRIVATE -fno-sanitize=all)
target_link_options(host_shim PRIVATE -fno-sanitize=all)

synod_add_test(kv_client_test
  SOURCES client.cc kv_cluster.cc kv_access_test.cc kv_deadline_test.cc kv_fault_test.cc
          kv_keys_test.cc kv_memory_test.cc kv_order_test.cc kv_outsider_test.cc kv_redis_test.cc
          kv_scan_test.cc kv_transaction_test.cc
  LIBRARIES test_process samples_kv synod_leveldb_objects PkgConfig::hiredis)
target_compile_definitions(kv_client_test PRIVATE SYNOD_HOST_SHIM="$<TARGET_FILE:host_shim>"
                           SYNOD_REDIS_PY="${CMAKE_CURRENT_SOURCE_DIR}/redis_client.py")
add_dependencies(kv_client_test host_shim synod-kv)

synod_add_test(cluster_test
  SOURCES client.cc kv_cluster.cc
          bench_test.cc checkpoint_test.cc durability_test.cc kv_test.cc membership_test.cc
          parsers_test.cc parts_test.cc placement_test.cc programs_test.cc
  LIBRARIES test_process samples_kv synod_leveldb_objects synod::gflags PkgConfig::hiredis nlohmann_json::nlohmann_json)
target_include_directories(cluster_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins
                                                ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(cluster_test PRIVATE SYNOD_DEMO="${PROJECT_SOURCE_DIR}/scripts/demo")
add_dependencies(cluster_test synod-bench synod-echo synod-election synod-kv synod-overseer
                 synodctl)

foreach(kind tmpfs unlimited_tmpfs ramfs ext3 overlay)
  add_test(NAME Surroundings.${kind}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/surroundings_test.sh ${kind})
  set_tests_properties(Surroundings.${kind} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "SYNOD_KV=$<TARGET_FILE:synod-kv>;SYNODCTL=$<TARGET_FILE:synodctl>")
endforeach()

if(NOT SYNOD_SANITIZE)  # Sanitizers start threads, and write to standard error, by themselves.
  synod_add_python_test(Surroundings.Limits limits_test.py
                        SYNOD_PROGRAMS=$<TARGET_FILE_DIR:synod-kv>)
  set_tests_properties(Surroundings.Limits PROPERTIES ENVIRONMENT_MODIFICATION
                       PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/web)
endif()
