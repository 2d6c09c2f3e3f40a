# Each release has a directory here, which never changes. docs/compatibility.md says what is in it.
set(releases 1.0)

foreach(release ${releases})
  set(directory ${CMAKE_CURRENT_SOURCE_DIR}/${release})
  set(unpacked ${CMAKE_CURRENT_BINARY_DIR}/fixtures/${release})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${directory}/data.tar.gz)
  file(REMOVE_RECURSE ${unpacked})
  file(ARCHIVE_EXTRACT INPUT ${directory}/data.tar.gz DESTINATION ${unpacked})

  add_executable(compat_api_${release} ${release}/api.cc)
  target_link_libraries(compat_api_${release} PRIVATE synod::synod synod::testing)
  add_executable(compat_plugins_${release} ${release}/plugins.cc)
  target_link_libraries(compat_plugins_${release} PRIVATE synod::synod synod::admin synod::gflags
                        synod::glog synod::prometheus synod::testing)
  add_executable(compat_write_data_${release} EXCLUDE_FROM_ALL ${release}/write_data.cc)
  target_include_directories(compat_write_data_${release} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(compat_write_data_${release} PRIVATE synod::testing)

  add_test(NAME Compat.ProgramOf${release}Runs COMMAND compat_api_${release})
  add_test(NAME Compat.FilesOf${release}AreUnchanged COMMAND sha256sum --check SHA256SUMS
           WORKING_DIRECTORY ${directory})
  set_tests_properties(Compat.ProgramOf${release}Runs Compat.FilesOf${release}AreUnchanged
                       PROPERTIES TIMEOUT 300)
endforeach()

list(GET releases -1 newest)
synod_add_python_test(Compat.NewestProgramCallsEveryMethod every_method.py
                      HEADER=${PROJECT_SOURCE_DIR}/include/synod/pnode.h PROGRAM=${newest}/api.cc)

synod_add_test(compat_test SOURCES data_test.cc frames_test.cc newer_test.cc
               LIBRARIES synod::testing synod_internals)
target_compile_definitions(compat_test PRIVATE COMPAT_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}"
                           COMPAT_FIXTURES="${CMAKE_CURRENT_BINARY_DIR}/fixtures")
set_target_properties(compat_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
