synod_add_layer(storage log.cc)
