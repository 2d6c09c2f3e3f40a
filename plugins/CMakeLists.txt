set(every_plugin admin asio gflags glog leveldb prometheus testing)

string(TOLOWER "${SYNOD_PLUGINS}" wanted)
string(REGEX MATCHALL "[^;, \t\r\n]+" wanted "${wanted}")
foreach(name IN LISTS wanted)
  if(NOT name IN_LIST every_plugin AND NOT name STREQUAL "all")
    message(FATAL_ERROR "SYNOD_PLUGINS has \"${name}\", which is none of: all;${every_plugin}")
  endif()
endforeach()
if(SYNOD_BUILD_PROGRAMS OR SYNOD_BUILD_TESTS OR "all" IN_LIST wanted)
  set(wanted ${every_plugin})
endif()

# synod_add_plugin(<name> <library> <source>...) makes the target synod::<name>, which is installed
# with its own CMake component and pkg-config file. See cmake/known_dependencies.cmake.
function(synod_add_plugin name library)
  add_library(synod_${name} ${ARGN})
  target_include_directories(synod_${name} PUBLIC
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/plugins/include>)
  target_link_libraries(synod_${name} PUBLIC synod::synod ${library})
  synod_publish(synod_${name} ${name})
endfunction()

if("asio" IN_LIST wanted)
  # A header alone. Once installed, it takes whichever Asio its user has on the include path.
  add_library(synod_asio INTERFACE)
  target_include_directories(synod_asio INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/plugins/include>)
  target_include_directories(synod_asio SYSTEM INTERFACE
                             $<BUILD_INTERFACE:${SYNOD_ASIO_INCLUDE_DIR}>)
  # Asio 1.22 does not notice that today's Clang has coroutines.
  target_compile_definitions(synod_asio INTERFACE ASIO_HAS_CO_AWAIT=1)
  # Optimising, g++ 12 takes the allocator of Asio's coroutines for a mistake.
  target_compile_options(synod_asio INTERFACE
                         $<BUILD_INTERFACE:$<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>>)
  target_link_libraries(synod_asio INTERFACE synod::synod)
  synod_publish(synod_asio asio)
endif()

if("glog" IN_LIST wanted)
  find_package(glog REQUIRED)
  synod_add_plugin(glog glog::glog glog_logger.cc)
endif()

if("gflags" IN_LIST wanted)
  find_package(gflags REQUIRED)
  # Only a program that reads the node's flags may link them in. A shared library would define them
  # in every program, and a flag defined twice ends the process.
  synod_add_plugin(gflags gflags STATIC
                   command_line.cc flag_file.cc members.cc node_flags.cc size.cc)
  set_source_files_properties(node_flags.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

if("leveldb" IN_LIST wanted)
  add_subdirectory(leveldb)
endif()

if("prometheus" IN_LIST wanted OR "admin" IN_LIST wanted)
  find_package(prometheus-cpp REQUIRED)
  synod_add_plugin(prometheus "" prometheus.cc)
  target_link_libraries(synod_prometheus PRIVATE prometheus-cpp::core)
endif()

if("admin" IN_LIST wanted)
  add_subdirectory(admin)
endif()

if("testing" IN_LIST wanted)
  add_subdirectory(testing)
endif()
