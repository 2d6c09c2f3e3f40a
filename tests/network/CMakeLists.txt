synod_add_test(network_test
  SOURCES dialing_test.cc framing_test.cc harness.cc listening_test.cc transport_test.cc
  LIBRARIES synod_network synod_base)
target_link_options(network_test PRIVATE LINKER:--wrap=accept4)
