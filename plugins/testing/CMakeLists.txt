synod_add_plugin(testing "" cluster_checks.cc cluster_host.cc machine_state.cc log_storage_conformance.cc
                 memory_log.cc memory_network.cc storage_checks.cc storage_trial.cc test_cluster.cc
                 transport_checks.cc transport_conformance.cc transport_rig.cc)
target_link_libraries(synod_testing PRIVATE Threads::Threads)
set_target_properties(synod_testing PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
