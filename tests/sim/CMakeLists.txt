add_library(synod_simulator STATIC
  checker.cc checker_changes.cc checker_log.cc checker_machines.cc checker_members.cc clients.cc
  cluster.cc disk_machine.cc disk_view.cc faults.cc faults_damage.cc faults_disk.cc faults_members.cc
  faults_mistakes.cc faults_placement.cc faults_releases.cc
  host.cc host_calls.cc host_cluster.cc host_copies.cc host_damage.cc host_masters.cc host_members.cc
  host_status.cc idleness.cc large_run.cc machine.cc margin.cc network.cc operator.cc placement.cc
  process.cc progress.cc quorum_auditor.cc release_auditor.cc rot.cc run.cc stray.cc world.cc)
target_link_libraries(synod_simulator PUBLIC synod_test_support synod_internals)

add_executable(synod-sim main.cc)
target_link_libraries(synod-sim PRIVATE synod_simulator)
set_target_properties(synod-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The seeds spend their time in these.
foreach(target synod_simulator synod-sim synod_test_support)
  target_compile_options(${target} PRIVATE -O2)
endforeach()

option(SYNOD_SIM_SCRIPTS "Build the simulator's scripted tests beside its seeds" ON)
if(SYNOD_SIM_SCRIPTS)
  synod_add_test(sim_test
    SOURCES checker_checkpoint_test.cc checker_members_test.cc checker_test.cc checkpoint_test.cc
            clock_test.cc created_group_test.cc disk_test.cc joining_test.cc lost_disk_test.cc
            master_test.cc members_test.cc mishap_test.cc mistake_test.cc overload_test.cc
            bad_release_test.cc digest_test.cc poor_disk_test.cc repair_test.cc run_test.cc
            rollout_test.cc scenario_test.cc setback_test.cc torn_change_test.cc transfer_test.cc
            wake_up_test.cc whole_cluster_test.cc
    LIBRARIES synod_simulator)
endif()

if(SYNOD_SANITIZE)
  set(seeds_per_shard 25)
else()
  set(seeds_per_shard 250)
endif()
foreach(shard RANGE 7)
  math(EXPR first "${shard} * ${seeds_per_shard} + 1")
  math(EXPR last "${first} + ${seeds_per_shard} - 1")
  add_test(NAME Simulator.Seeds${first}To${last} COMMAND synod-sim --seeds=${first}-${last})
  set_tests_properties(Simulator.Seeds${first}To${last} PROPERTIES TIMEOUT 300)
endforeach()


