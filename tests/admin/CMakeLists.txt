find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)

set(sources api_test.cc cluster_api_test.cc cluster_diagnosis_test.cc deadlines_test.cc
            diagnosis_test.cc flags_test.cc harness.cc metrics_test.cc server_test.cc)
if(NOT SYNOD_SANITIZE)
  list(APPEND sources beyond_loopback_test.cc browser.cc page_test.cc)
endif()
if(BUILD_SHARED_LIBS)  # The diagnosis is hidden in a shared plugin.
  foreach(name cluster_diagnosis diagnosis group_health outage)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/plugins/admin/${name}.cc)
  endforeach()
endif()
synod_add_test(admin_test SOURCES ${sources}
  LIBRARIES test_process synod::admin prometheus-cpp::core CURL::libcurl
            nlohmann_json::nlohmann_json)
# Most of the time to compile each file goes to the headers that they share.
set_target_properties(admin_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(admin_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_compile_definitions(admin_test PRIVATE SYNOD_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(admin_test synod-echo synod-election synod-kv)
