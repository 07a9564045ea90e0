find_package(aws-c-common REQUIRED)
find_package(aws-checksums REQUIRED)
find_package(roaring REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)

esker_layer(engine ARROW PUBLIC esker_table
            PRIVATE AWS::aws-checksums roaring::roaring ZLIB::ZLIB zstd::libzstd_shared)

# The loops over rows, which gain from being unrolled and vectorised.
file(GLOB row_loops CONFIGURE_DEPENDS order/*.cc rows/*.cc write/chunk_encoder.cc write/encodings.cc)
set_source_files_properties(${row_loops} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
