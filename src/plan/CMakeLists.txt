find_package(yaml-cpp REQUIRED)
esker_layer(plan PUBLIC esker_base PRIVATE yaml-cpp::yaml-cpp)
