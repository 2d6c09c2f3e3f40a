synod_add_layer(group batch.cc)
