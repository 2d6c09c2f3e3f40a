synod_add_layer(storage)
