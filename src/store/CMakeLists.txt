find_package(AWSSDK REQUIRED COMPONENTS s3)
esker_layer(store ARROW PUBLIC esker_base PRIVATE aws-cpp-sdk-s3 aws-cpp-sdk-core)
