add_library(test_authority STATIC authority.cc)
target_include_directories(test_authority PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_authority PRIVATE OpenSSL::Crypto)

# In a unity build, synod::testing hides GoogleTest's namespace from the files that follow its user.
extract_examples(transport.md transport_page.h)
synod_add_test(transport_api_test
  SOURCES ../node/harness.cc tls_node_test.cc own_transport_test.cc
  LIBRARIES test_authority synod::gflags synod::testing)
target_include_directories(transport_api_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

synod_add_test(network_test
  SOURCES cluster_key_test.cc dialing_test.cc framing_test.cc harness.cc inbound_test.cc
          listening_test.cc peers_test.cc tls_files_test.cc tls_test.cc transport_test.cc
  LIBRARIES synod_network synod_base test_authority)
target_link_options(network_test PRIVATE LINKER:--wrap=accept4,--wrap=bind)

# The peer table's test includes Asio, and must see it as the layer does.
target_include_directories(network_test SYSTEM PRIVATE ${SYNOD_ASIO_INCLUDE_DIR})
target_compile_definitions(network_test PRIVATE
  $<TARGET_PROPERTY:synod_network,COMPILE_DEFINITIONS>)
