if(NOT SYNOD_SANITIZE STREQUAL thread)
  synod_add_test(coordinator_test
    SOURCES config_test.cc pipeline_test.cc session_test.cc state_test.cc
    LIBRARIES samples_coordinator)
endif()
add_subdirectory(clients)
