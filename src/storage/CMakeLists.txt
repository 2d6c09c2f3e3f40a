synod_add_layer(storage)
synod_without_rtti(index/contained_env.cc)
