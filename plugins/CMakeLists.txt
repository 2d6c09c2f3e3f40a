find_package(gflags REQUIRED)
find_package(glog REQUIRED)

# synod_add_plugin(<name> <library> <source>...) makes the target synod::<name>, which is installed
# with its own CMake component and pkg-config file. See cmake/known_dependencies.cmake.
function(synod_add_plugin name library)
  add_library(synod_${name} ${ARGN})
  target_include_directories(synod_${name} PUBLIC
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/plugins/include>)
  target_link_libraries(synod_${name} PUBLIC synod::synod ${library})
  synod_publish(synod_${name} ${name})
endfunction()

synod_add_plugin(glog glog::glog glog_logger.cc)
# Only a program that reads the node's flags may link them in. A shared library would define them in
# every program, and a flag defined twice ends the process.
synod_add_plugin(gflags gflags STATIC
                 command_line.cc flag_file.cc members.cc node_flags.cc size.cc)
set_source_files_properties(node_flags.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

find_package(prometheus-cpp REQUIRED)
synod_add_plugin(prometheus "" prometheus.cc)
target_link_libraries(synod_prometheus PRIVATE prometheus-cpp::core)
add_subdirectory(admin)
