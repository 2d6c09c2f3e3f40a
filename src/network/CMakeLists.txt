synod_add_layer(network tcp_transport.cc)
