synod_add_layer(node)
