synod_add_test(node_test
  SOURCES backup_test.cc calls_test.cc checkpoint_test.cc churn_test.cc
          force_new_cluster_test.cc groups_test.cc harness.cc joining_test.cc members_test.cc
          merge_test.cc notes_test.cc placement_test.cc repair_test.cc routing_test.cc
          start_test.cc status_test.cc stopped_group_test.cc surroundings_test.cc
  LIBRARIES synod_internals synod_test_support synod::testing)
# Its namespace synod::testing would hide GoogleTest's from the other files.
set_source_files_properties(repair_test.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The classes of src/node, one at a time and on one thread.
if(NOT SYNOD_SANITIZE STREQUAL thread)
  file(GLOB sources CONFIGURE_DEPENDS unit/*_test.cc)
  synod_add_test(node_unit_test SOURCES ${sources} LIBRARIES synod_internals synod_test_support)
  target_include_directories(node_unit_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endif()
