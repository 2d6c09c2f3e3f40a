cmake_minimum_required(VERSION 3.25)
project(synod VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An embeddable Multi-Paxos engine")

option(SYNOD_BUILD_PROGRAMS "Build the plugins, samples and tools" ${PROJECT_IS_TOP_LEVEL})
option(SYNOD_BUILD_TESTS "Build the tests, which need the programs" ${PROJECT_IS_TOP_LEVEL})
option(SYNOD_FUZZ "Build the fuzzers, which need Clang; see the fuzz preset" OFF)
option(SYNOD_WERROR "Treat warnings as errors" OFF)
set(SYNOD_SANITIZE "" CACHE STRING "The value of -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -fno-semantic-interposition $<$<BOOL:${SYNOD_WERROR}>:-Werror>)
if(SYNOD_SANITIZE)
  add_compile_options(-fsanitize=${SYNOD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SYNOD_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_subdirectory(src)
if(SYNOD_BUILD_PROGRAMS OR SYNOD_BUILD_TESTS)
  add_subdirectory(plugins)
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
include(cmake/install.cmake)
