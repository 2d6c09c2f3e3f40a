synod_add_layer(group
  applier.cc applier_reload.cc applier_slice.cc batch.cc catch_up_server.cc change_plan.cc change_server.cc
  checkpoint.cc checkpoint.proto checkpoint_format.cc checkpoint_reader.cc checkpoint_receiver.cc
  checkpoint_sink.cc checkpoint_stream.cc checkpoint_writer.cc checkpointer.cc checkpointer_rescue.cc
  checkpointer_writing.cc committer.cc digests.cc execution_guard.cc execution_supervisor.cc
  group.cc group_calls.cc group_clock.cc group_members.cc group_notes.cc
  group_values.cc herald.cc io_loop.cc ledger.cc log_reader.cc machine_set.cc master_calls.cc
  member_calls.cc membership_format.cc notifier.cc peer_clocks.cc
  read_barrier.cc read_queue.cc readmitter.cc
  rebuilder.cc replica.cc replica_comparer.cc software_table.cc value_repairer.cc)
