extract_examples(asio.md asio_page.h)

synod_add_test(asio_test SOURCES asio_test.cc LIBRARIES synod::asio synod::testing)
target_include_directories(asio_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(asio_test PRIVATE ASIO_DISABLE_FENCED_BLOCK)  # TSan knows no fences.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_test(NAME AsioTest.RefusesWhatGcc12Miscompiles
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                   -I${PROJECT_SOURCE_DIR}/plugins/include -I${SYNOD_ASIO_INCLUDE_DIR}
                   -x c++ ${CMAKE_CURRENT_SOURCE_DIR}/miscompiled.cc.in)
  set(refusal "static assertion failed: g\\+\\+ 12 miscompiles")
  set_tests_properties(AsioTest.RefusesWhatGcc12Miscompiles PROPERTIES
                       PASS_REGULAR_EXPRESSION "${refusal}.*${refusal}")
endif()
