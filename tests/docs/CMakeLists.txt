# Every C++ block of a page goes into one header, so that none can escape the compiler.
# Other lines stay as blanks, so that line numbers differ from those of the page by one.
function(extract_examples name header)
  set(page ${PROJECT_SOURCE_DIR}/docs/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  execute_process(
    COMMAND awk [[BEGIN { print "// NOLINTBEGIN(readability-duplicate-include)" }
                  END { print "// NOLINTEND(readability-duplicate-include)" }
                  /^```/ { code = $0 == "```cpp"; next }
                  { print code ? $0 : "" }]] ${page}
    OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/extracted COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/extracted ${CMAKE_CURRENT_BINARY_DIR}/${header}
       ONLY_IF_DIFFERENT)
endfunction()

extract_examples(membership.md membership_page.h)
extract_examples(state-machines.md state_machines_page.h)

synod_add_test(docs_test SOURCES membership_test.cc state_machines_test.cc
               LIBRARIES test_process synod::synod)
target_include_directories(docs_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
