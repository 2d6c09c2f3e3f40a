synod_add_layer(group)
