if(NOT SYNOD_SANITIZE STREQUAL thread)
  synod_add_test(coordinator_test
    SOURCES access_test.cc config_test.cc lifetime_test.cc memory_test.cc pipeline_test.cc
            read_test.cc replica_test.cc restore_test.cc session_test.cc state_test.cc
            transports_test.cc watch_test.cc
    LIBRARIES samples_coordinator)
endif()
add_subdirectory(clients)
