synod_add_test(node_test
  SOURCES backup_test.cc calls_test.cc checkpoint_test.cc churn_test.cc formats_test.cc
          groups_test.cc harness.cc joining_test.cc members_test.cc merge_test.cc notes_test.cc
          scheduling_test.cc refound_test.cc start_test.cc status_test.cc
  LIBRARIES synod_internals synod_test_support)
