# NAME_fuzzer.cc becomes the libFuzzer program NAME_fuzzer. Instrumented code is slow to compile, so
# they link only the sources that parse, and no server's client.

find_package(libdeflate REQUIRED)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB parsers CONFIGURE_DEPENDS
     ${src}/base/*.cc ${src}/plan/*.cc ${src}/table/*.cc ${src}/iceberg/*.cc ${src}/delta/*.cc)
add_library(esker_parsers STATIC ${parsers} ${src}/engine/read/positions.cc
            ${src}/store/arrow_result.cc ${src}/store/path.cc ${src}/store/store.cc)
target_include_directories(esker_parsers PUBLIC ${src} ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/tests/unit)
target_compile_definitions(esker_parsers PRIVATE ESKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(esker_parsers PUBLIC nlohmann_json::nlohmann_json Parquet::parquet_shared
                      ArrowCompute::arrow_compute_shared roaring::roaring simdjson::simdjson
                      yaml-cpp::yaml-cpp ZLIB::ZLIB libdeflate::libdeflate_shared)
target_precompile_headers(esker_parsers PRIVATE ${ESKER_STANDARD_HEADERS})

add_library(harness OBJECT harness.cc)
target_link_libraries(harness PUBLIC esker_parsers)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source ${fuzzers})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE harness -fsanitize=fuzzer)
endforeach()
