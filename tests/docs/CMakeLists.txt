extract_examples(membership.md membership_page.h)
extract_examples(state-machines.md state_machines_page.h)

synod_add_test(docs_test SOURCES membership_test.cc state_machines_test.cc
               LIBRARIES test_process synod::synod)
target_include_directories(docs_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
