extract_examples(membership.md membership_page.h)
extract_examples(state-machines.md state_machines_page.h)

synod_add_test(docs_test SOURCES membership_test.cc state_machines_test.cc
               LIBRARIES test_process synod::synod)
target_include_directories(docs_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(NOT SYNOD_SANITIZE)
  target_sources(docs_test PRIVATE tls_test.cc)
  target_compile_definitions(docs_test PRIVATE SYNOD_TLS_PAGE="${PROJECT_SOURCE_DIR}/docs/tls.md")
  add_dependencies(docs_test synod-kv synodctl)
endif()
