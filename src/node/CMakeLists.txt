synod_add_layer(node
  address_book.cc backup_copy.cc backup_summary.cc backup_writer.cc backups.cc blocking.cc
  change_all.cc check_options.cc damage_watch.cc event_hub.cc founding.cc group_maker.cc
  group_records.cc identity.cc identity.proto liveness.cc liveness_peers.cc liveness_view.cc loop.cc
  loop_groups.cc loop_host.cc loop_input.cc loop_pacing.cc loop_status.cc node.cc offline_log.cc
  open_transport.cc pnode.cc post_office.cc recovery.cc refound.cc strangers.cc wire.proto
  wire_decode.cc wire_encode.cc)
