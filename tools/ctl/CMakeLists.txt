find_package(CURL REQUIRED)

add_executable(synodctl
  admin_client.cc arguments.cc await.cc cluster.cc cluster_view.cc confirm.cc console.cc describe.cc
  drain.cc dump.cc force_new_cluster.cc group_lists.cc groups.cc help.cc main.cc members.cc
  operations.cc placement.cc read_directory.cc settings.cc states.cc status.cc tokenize.cc verify.cc
  ${PROJECT_SOURCE_DIR}/plugins/size.cc)
# Most of each file's time would go to the JSON header.
set_target_properties(synodctl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(synodctl PRIVATE .. ${PROJECT_SOURCE_DIR}/plugins
                                               ${PROJECT_SOURCE_DIR}/plugins/include)
target_compile_definitions(synodctl PRIVATE SYNODCTL_VERSION="${PROJECT_VERSION}")
# The offline commands need the library's decoders, which a shared libsynod does not export.
target_link_libraries(synodctl PRIVATE
  synod_base synod_instance synod_storage synod_network synod_group synod_node
  CURL::libcurl nlohmann_json::nlohmann_json)
