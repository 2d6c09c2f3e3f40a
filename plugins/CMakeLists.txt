find_package(gflags REQUIRED)
find_package(glog REQUIRED)

# synod_add_plugin(<name> <library> <source>...) makes the target synod::<name>.
function(synod_add_plugin name library)
  add_library(synod_${name} ${ARGN})
  add_library(synod::${name} ALIAS synod_${name})
  target_include_directories(synod_${name} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(synod_${name} PUBLIC synod::synod ${library})
  set_target_properties(synod_${name} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

synod_add_plugin(glog glog::glog glog_logger.cc)
synod_add_plugin(gflags gflags command_line.cc flag_file.cc members.cc node_flags.cc size.cc)
# Only a program that reads the node's flags may link them in.
set_source_files_properties(node_flags.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
