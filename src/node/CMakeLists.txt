synod_add_layer(node
  check_options.cc event_hub.cc founding.cc group_records.cc identity.cc identity.proto liveness.cc
  loop.cc loop_host.cc loop_input.cc node.cc pnode.cc post_office.cc wire.proto
  wire_decode.cc wire_encode.cc)
