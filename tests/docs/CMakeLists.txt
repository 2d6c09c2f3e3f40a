foreach(page admin checkpoints getting-started membership monitoring state-machines)
  string(REPLACE - _ name ${page})
  extract_examples(${page}.md ${name}_page.h)
endforeach()

synod_add_test(docs_test SOURCES examples_test.cc state_machines_test.cc
               LIBRARIES test_process synod::synod synod::admin synod::asio synod::leveldb
                         synod::testing)
target_compile_definitions(docs_test PRIVATE ASIO_DISABLE_FENCED_BLOCK)  # TSan knows no fences.
target_include_directories(docs_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(NOT SYNOD_SANITIZE)
  target_sources(docs_test PRIVATE tls_test.cc)
  target_compile_definitions(docs_test PRIVATE SYNOD_TLS_PAGE="${PROJECT_SOURCE_DIR}/docs/tls.md")
  add_dependencies(docs_test synod-kv synodctl)

  # The README's program as it stands, but for its address.
  extract_examples(../README.md readme_page.h)
  file(READ ${CMAKE_CURRENT_BINARY_DIR}/readme_page.h program)
  string(REPLACE [["127.0.0.1:7001"]] [[std::getenv("ADDRESS")]] program "${program}")
  file(CONFIGURE OUTPUT readme_example.cc CONTENT "#include <cstdlib>\n@program@" @ONLY)
  add_executable(readme_example ${CMAKE_CURRENT_BINARY_DIR}/readme_example.cc)
  target_link_libraries(readme_example PRIVATE synod::synod)
  set_target_properties(readme_example PROPERTIES UNITY_BUILD OFF)

  synod_add_python_test(Docs.Readme readme_test.py README_EXAMPLE=$<TARGET_FILE:readme_example>)
  synod_add_python_test(Docs.Pages pages_test.py)
endif()
