# A project outside Synod's build, which knows only the installed package.
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(synod REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)  # Warnings in Synod's headers count too.

add_executable(as_written example.cc)
target_link_libraries(as_written PRIVATE synod::synod)

# The copy that runs differs only in taking its id and the three addresses as arguments.
file(READ example.cc text)
string(REPLACE "node_id = synod::NodeId{1}" "node_id = synod::NodeId{std::stoi(argv[1])}"
       text "${text}")
foreach(node 1 2 3)
  string(REPLACE "\"127.0.0.1:700${node}\"" "argv[1 + ${node}]" text "${text}")
endforeach()
if(text MATCHES "127\\.0\\.0\\.1")
  message(FATAL_ERROR "example.cc has a fixed address that was not replaced")
endif()
file(WRITE ${PROJECT_BINARY_DIR}/with_arguments.cc "${text}")
add_executable(with_arguments ${PROJECT_BINARY_DIR}/with_arguments.cc)
target_link_libraries(with_arguments PRIVATE synod::synod)
