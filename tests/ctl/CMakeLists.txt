find_package(nlohmann_json REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

synod_add_test(ctl_test
  SOURCES ../cluster/client.cc ../cluster/kv_cluster.cc harness.cc
          command_line_test.cc offline_test.cc online_test.cc force_new_cluster_test.cc
  LIBRARIES test_process synod_base synod_instance synod_storage synod_network synod_group
            synod_node PkgConfig::hiredis nlohmann_json::nlohmann_json)
# Most of each file's time would go to the headers that they share.
set_target_properties(ctl_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(ctl_test PRIVATE SYNOD_DOCS="${PROJECT_SOURCE_DIR}/docs")
add_dependencies(ctl_test synod-kv synodctl)

if(NOT SYNOD_SANITIZE)
  add_executable(fragile_node fragile_node.cc)
  target_link_libraries(fragile_node PRIVATE samples_setup)

  target_sources(ctl_test PRIVATE runbook_test.cc spread_runbook_test.cc stopped_group_test.cc)
  target_compile_definitions(ctl_test PRIVATE SYNOD_FRAGILE_NODE="$<TARGET_FILE:fragile_node>")
  add_dependencies(ctl_test fragile_node)
endif()
