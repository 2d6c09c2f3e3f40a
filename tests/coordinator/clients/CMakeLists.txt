# Real clients against real processes. The Python is Debian's, which sees Debian's kazoo.
function(add_client_test name)
  add_test(NAME CoordinatorClients.${name} COMMAND /usr/bin/python3 -B ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment SYNOD_COORDINATOR=$<TARGET_FILE:synod-coordinator>
                  SYNOD_COORDINATOR_LOAD=$<TARGET_FILE:coordinator_load>
                  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
  set_tests_properties(CoordinatorClients.${name}
                       PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

add_client_test(kazoo kazoo_suite.py)
foreach(name bench c_client failover lock program protocol session zkcli)
  add_client_test(${name} -m pytest -q -p no:cacheprovider --disable-warnings ${name}_test.py)
endforeach()

# The client of scripts/bench-coordinator. Unlike the tests, it is optimised.
add_executable(coordinator_load load.cc)
target_compile_definitions(coordinator_load PRIVATE THREADED)
target_compile_options(coordinator_load PRIVATE -O2)
target_link_libraries(coordinator_load PRIVATE zookeeper_mt Threads::Threads)
