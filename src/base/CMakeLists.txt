synod_add_layer(base)
