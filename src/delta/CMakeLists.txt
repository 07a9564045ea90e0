find_package(simdjson REQUIRED)
esker_layer(delta ARROW PUBLIC esker_table PRIVATE simdjson::simdjson)
