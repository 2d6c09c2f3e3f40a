synod_add_test(network_test
  SOURCES dialing_test.cc framing_test.cc harness.cc listening_test.cc peers_test.cc
          transport_test.cc
  LIBRARIES synod_network synod_base)
target_link_options(network_test PRIVATE LINKER:--wrap=accept4)

# The peer table's test includes Asio, and must see it as the layer does.
target_include_directories(network_test SYSTEM PRIVATE ${SYNOD_ASIO_INCLUDE_DIR})
target_compile_definitions(network_test PRIVATE
  $<TARGET_PROPERTY:synod_network,COMPILE_DEFINITIONS>)
