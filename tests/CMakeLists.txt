find_package(GTest REQUIRED)
include(GoogleTest)
include(leveldb_without_rtti.cmake)
set(SYNOD_TEST_PROGRAMS ${PROJECT_SOURCE_DIR}/build/test-programs)  # See scripts/setup.sh.

# synod_add_test(<name> SOURCES ... LIBRARIES ...) makes one test program in <build>/tests/bin.
function(synod_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  if(SYNOD_PRECOMPILE)
    target_precompile_headers(${name} PRIVATE ${SYNOD_PRECOMPILED_HEADERS} <gmock/gmock.h>)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300)
endfunction()

# synod_add_python_test(<name> <file> <VARIABLE=value>...) runs a *_test.py with pytest, and any other
# file as a program. The Python is Debian's, which sees Debian's packages.
function(synod_add_python_test name file)
  if(file MATCHES "_test.py$")
    set(pytest -m pytest -q -p no:cacheprovider --disable-warnings)
  endif()
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B ${pytest} ${file}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment ${ARGN} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support
                  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}"
                       ENVIRONMENT_MODIFICATION PATH=path_list_append:${SYNOD_TEST_PROGRAMS})
endfunction()

# Every C++ block of a page goes into one header, so that none can escape the compiler.
# Other lines stay as blanks, so that line numbers differ from those of the page by one.
function(extract_examples name header)
  set(page ${PROJECT_SOURCE_DIR}/docs/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  execute_process(
    COMMAND awk [[BEGIN { print "// NOLINTBEGIN(readability-duplicate-include)" }
                  END { print "// NOLINTEND(readability-duplicate-include)" }
                  /^```/ { code = $0 == "```cpp"; next }
                  { print code ? $0 : "" }]] ${page}
    OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/extracted COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/extracted ${CMAKE_CURRENT_BINARY_DIR}/${header}
       ONLY_IF_DIFFERENT)
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
# Tests compile several times faster unoptimised. The library that they test is not affected.
add_compile_options(-O0)

set(directories support base instance storage network group node sim
                cluster bank coordinator web admin ctl chaos docs leveldb testing asio layers compat)
if(SYNOD_SANITIZE STREQUAL thread)
  list(REMOVE_ITEM directories instance group sim ctl chaos layers compat)  # They add no threads.
endif()
# Most of the time to compile a test goes to the headers that its files share. The install tests
# need to know how the library itself is built, so they come first.
add_subdirectory(install)
set(CMAKE_UNITY_BUILD ON)
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
if(SYNOD_TEST_SUITES)
  set(directories ${SYNOD_TEST_SUITES})
endif()
foreach(directory ${directories})
  add_subdirectory(${directory})
endforeach()
