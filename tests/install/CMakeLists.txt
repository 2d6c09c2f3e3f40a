add_executable(hold_ports hold_ports.cc)
target_include_directories(hold_ports PRIVATE ${PROJECT_SOURCE_DIR}/tests)

if(SYNOD_SANITIZE)
  set(example_flags -fsanitize=${SYNOD_SANITIZE})
endif()
add_test(NAME InstallTest.TheExampleRunsAgainstAMovedInstallation
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR}
          $<TARGET_FILE:hold_ports> -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
          -DCMAKE_CXX_FLAGS=${example_flags})
set_tests_properties(InstallTest.TheExampleRunsAgainstAMovedInstallation PROPERTIES TIMEOUT 300)

# Never built here. It gives clang-tidy and editors the example's compile command.
add_library(install_example OBJECT EXCLUDE_FROM_ALL example/example.cc)
target_link_libraries(install_example PRIVATE synod::synod)
