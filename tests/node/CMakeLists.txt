synod_add_test(node_test
  SOURCES calls_test.cc checkpoint_test.cc formats_test.cc harness.cc start_test.cc
  LIBRARIES synod::synod)
