find_package(roaring REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)

esker_layer(engine ARROW PUBLIC esker_table PRIVATE roaring::roaring ZLIB::ZLIB zstd::libzstd_shared)
