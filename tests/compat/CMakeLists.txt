# Each release has a directory here, whose files never change. See docs/compatibility.md.
set(releases 1.0 1.1)
set(next_release)  # If there is one, its api.cc and frames.txt grow until it is made.
set(fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures)

extract_examples(log-storage.md log_storage_page.h)
include_directories(${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_BINARY_DIR})

foreach(release ${releases})
  file(REMOVE_RECURSE ${fixtures}/${release})
  foreach(part IN ITEMS "" /custom_storage /samples)
    set(directory ${CMAKE_CURRENT_SOURCE_DIR}/${release}${part})
    file(GLOB archive ${directory}/data.tar.?z)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive})
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${fixtures}/${release})
    add_test(NAME Compat.FilesOf${release}${part}AreUnchanged COMMAND sha256sum --check SHA256SUMS
             WORKING_DIRECTORY ${directory})
    set_tests_properties(Compat.FilesOf${release}${part}AreUnchanged PROPERTIES TIMEOUT 300)
  endforeach()

  add_executable(compat_plugins_${release} ${release}/plugins.cc)
  target_link_libraries(compat_plugins_${release} PRIVATE synod::synod synod::admin synod::gflags
                        synod::glog synod::prometheus synod::testing)
  add_executable(compat_write_data_${release} EXCLUDE_FROM_ALL ${release}/write_data.cc)
  target_link_libraries(compat_write_data_${release} PRIVATE synod::testing)
endforeach()

add_executable(compat_write_custom_storage_1.0 EXCLUDE_FROM_ALL 1.0/custom_storage/write_data.cc)
target_link_libraries(compat_write_custom_storage_1.0 PRIVATE synod::testing leveldb::leveldb)
target_link_libraries(compat_write_data_1.1 PRIVATE synod::leveldb synod_internals leveldb::leveldb)
target_include_directories(compat_write_data_1.1 PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(compat_plugins_1.1 PRIVATE synod::asio synod::leveldb)

list(APPEND releases ${next_release})
foreach(release ${releases})
  add_executable(compat_api_${release} ${release}/api.cc)
  target_link_libraries(compat_api_${release} PRIVATE synod::synod synod::testing)
  add_test(NAME Compat.ProgramOf${release}Runs COMMAND compat_api_${release})
  set_tests_properties(Compat.ProgramOf${release}Runs PROPERTIES TIMEOUT 300)
endforeach()

list(JOIN releases , listed)
synod_add_python_test(Compat.ProgramsCallEveryMethod every_method.py
                      HEADER=${PROJECT_SOURCE_DIR}/include/synod/pnode.h RELEASES=${listed})

synod_add_python_test(Compat.RoutedMessagesKeepTheirFields proto_fields.py
                      PROTO=${PROJECT_SOURCE_DIR}/src/node/wire/routing.proto
                      RECORDED=${CMAKE_CURRENT_SOURCE_DIR}/1.1/routing.txt)

synod_add_python_test(Compat.SamplesOpenTheirData samples_test.py COMPAT_FIXTURES=${fixtures}
                      SYNOD_PROGRAMS=$<TARGET_FILE_DIR:synod-kv>)
set_tests_properties(Compat.SamplesOpenTheirData PROPERTIES ENVIRONMENT_MODIFICATION
                     PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/web)

synod_add_test(compat_test SOURCES data_test.cc frames_test.cc newer_test.cc placed_test.cc
               LIBRARIES synod::leveldb synod::testing synod_internals leveldb::leveldb)
target_compile_definitions(compat_test PRIVATE COMPAT_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}"
                           COMPAT_FIXTURES="${fixtures}")
set_target_properties(compat_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
