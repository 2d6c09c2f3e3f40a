cmake_minimum_required(VERSION 3.25)
set(parent_version "${CMAKE_PROJECT_VERSION}")
project(synod VERSION 1.1.0 LANGUAGES CXX
        DESCRIPTION "An embeddable Multi-Paxos engine")
if(NOT PROJECT_IS_TOP_LEVEL AND parent_version STREQUAL "")
  # project() gives this version to a parent that has none, and so to the parent's packages.
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

option(SYNOD_BUILD_PROGRAMS "Build the samples, the tools and every plugin" ${PROJECT_IS_TOP_LEVEL})
set(tests_by_default OFF)
if(PROJECT_IS_TOP_LEVEL AND SYNOD_BUILD_PROGRAMS)
  set(tests_by_default ON)
endif()
option(SYNOD_BUILD_TESTS "Build the tests, which need the programs" ${tests_by_default})
set(SYNOD_TEST_SUITES "" CACHE STRING "The directories of tests/ to build, in place of them all")
set(SYNOD_PLUGINS "" CACHE STRING "The plugins to build without the programs, such as glog;testing")
option(SYNOD_INSTALL "Add Synod's files to the installation" ${PROJECT_IS_TOP_LEVEL})
option(SYNOD_FUZZ "Build the fuzzers, which need Clang; see the fuzz preset" OFF)
option(SYNOD_WERROR "Treat warnings as errors" OFF)
option(SYNOD_PRECOMPILE "Precompile the standard headers; see the dev preset" OFF)
set(SYNOD_SANITIZE "" CACHE STRING "The value of -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning turns unity builds off.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -fno-semantic-interposition $<$<BOOL:${SYNOD_WERROR}>:-Werror>)
set(SYNOD_PRECOMPILED_HEADERS
    <algorithm> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory> <mutex>
    <optional> <random> <ranges> <set> <span> <sstream> <string> <thread> <unordered_map> <variant>
    <vector>)
if(SYNOD_SANITIZE)
  add_compile_options(-fsanitize=${SYNOD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SYNOD_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND SYNOD_SANITIZE MATCHES "address|thread")
    string(TOUPPER ${CMAKE_MATCH_0} sanitizer)
    add_compile_definitions(__SANITIZE_${sanitizer}__)  # As g++ does by itself.
  endif()
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(src)
if(SYNOD_SANITIZE AND SYNOD_BUILD_TESTS)
  add_compile_options(-O0)  # Much quicker to compile. The tests spend their time in the library.
endif()
if(SYNOD_BUILD_PROGRAMS OR SYNOD_BUILD_TESTS OR SYNOD_PLUGINS)
  add_subdirectory(plugins)
endif()
if(SYNOD_BUILD_PROGRAMS OR SYNOD_BUILD_TESTS)
  add_subdirectory(samples)
  add_subdirectory(tools)
endif()
if(SYNOD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SYNOD_BUILD_TESTS OR SYNOD_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(SYNOD_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/debian.cmake)
  endif()
endif()
