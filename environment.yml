# What it takes to build and run Esker. tests/environment.yml adds what the tests need.
name: esker
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14
  - cmake=4
  - ninja=1.13
  - ccache=4
  - mold=2
  - libarrow=25.0
  - libarrow-compute=25.0
  - libparquet=25.0
  - aws-sdk-cpp=1.11
  - cli11=2.7
  - croaring=4.7
  - icu=78
  - libcurl=8
  - libdeflate=1
  - libiconv=1
  - libopentelemetry-cpp=1.27
  - libpq=18
  - libsqlite=3
  - nlohmann_json=3.12
  - prometheus-cpp=1.3
  - simdjson=4.6
  - xxhash=0.8
  - yaml-cpp=0.8
  - zlib=1.3
  - zstd=1.5
  - python=3.12
  - pip
  - nanobind=2.12
  - pyarrow=25.0
  - scikit-build-core=1.1
