# Real clients against real processes.
set(programs SYNOD_COORDINATOR=$<TARGET_FILE:synod-coordinator>
             SYNODCTL=$<TARGET_FILE:synodctl>
             SYNOD_COORDINATOR_LOAD=$<TARGET_FILE:coordinator_load>)
synod_add_python_test(CoordinatorClients.kazoo kazoo_suite.py ${programs})
foreach(name access bench c_client disaster failover lock program protocol session words zkcli)
  synod_add_python_test(CoordinatorClients.${name} ${name}_test.py ${programs})
endforeach()

# The client of scripts/bench-coordinator. Unlike the tests, it is optimised.
add_executable(coordinator_load load.cc)
target_compile_definitions(coordinator_load PRIVATE THREADED)
target_compile_options(coordinator_load PRIVATE -O2)
target_link_libraries(coordinator_load PRIVATE zookeeper_mt Threads::Threads)
