esker_layer(store ARROW PUBLIC esker_base)
