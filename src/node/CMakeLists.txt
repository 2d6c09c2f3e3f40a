synod_add_layer(node node.cc)
