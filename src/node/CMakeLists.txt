synod_add_layer(node
  address_book.cc backup_copy.cc backup_summary.cc backup_writer.cc backups.cc blocking.cc
  change_all.cc check_options.cc custodian.cc damage_watch.cc deferred_log.cc directory_guard.cc
  event_hub.cc founding.cc group_maker.cc
  group_records.cc group_table.cc identity.cc identity.proto lineage.cc
  liveness.cc liveness_peers.cc liveness_view.cc loop.cc
  loop_groups.cc loop_host.cc loop_input.cc loop_pacing.cc loop_status.cc node.cc offline_log.cc
  open_transport.cc peer_memory.cc pnode.cc post_office.cc
  scrubber.cc recovery.cc refound.cc strangers.cc wire.proto
  wire_decode.cc wire_encode.cc
  chosen_chain.cc group_merge.cc merged_log.cc stored_log.cc stored_log_scan.cc survey.cc
  survivors.cc)
