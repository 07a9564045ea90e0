# rattler-build build --recipe conda --channel conda-forge
package:
  name: esker
  version: 0.1.0

source:
  path: ..

build:
  script:
    - python -m pip install . --no-deps --no-build-isolation --config-settings build-dir=build
    - cmake --build build --target esker_api
    - cmake --install build --prefix "$PREFIX" --component library

# The versions are those of environment.yml. Each library adds itself to what the package needs.
requirements:
  build:
    - gxx_linux-64 14.*
    - sysroot_linux-64 2.34.*
    - cmake 4.*
    - ninja
  host:
    - aws-checksums
    - aws-c-common
    - aws-sdk-cpp 1.11.*
    - cli11 2.7.*
    - croaring 4.7.*
    - icu 78.*
    - libarrow 25.0.*
    - libarrow-compute 25.0.*
    - libcurl 8.*
    - libdeflate 1.*
    - libiconv 1.*
    - libopentelemetry-cpp 1.27.*
    - libparquet 25.0.*
    - libpq 18.*
    - libsqlite 3.*
    - nanobind 2.12.*
    - nlohmann_json 3.12.*
    - pip
    - prometheus-cpp 1.3.*
    - python 3.12.*
    - scikit-build-core 1.1.*
    - simdjson 4.6.*
    - xxhash 0.8.*
    - yaml-cpp 0.8.*
    - zlib 1.3.*
    - zstd 1.5.*
  run:
    - python
    - tzdata

tests:
  - python:
      imports: [esker]
  - script:
      - printf 'at,user\n2026-04-01T23:30:00Z,a\n2026-04-02T08:00:00Z,b\n' > rows.csv
      - >-
        esker export rows.csv --to table --plan '{partition: {field: at, timezone: Europe/Berlin}}'
      - python -c "import esker; assert esker.scan('table', where=\"user = 'a'\").count() == 1"

about:
  summary: Lays out time-series tables, and keeps them laid out
  license: Apache-2.0
  license_file: LICENSE
