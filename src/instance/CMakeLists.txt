synod_add_layer(instance)
