find_package(CURL REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

esker_layer(iceberg PUBLIC esker_table
            PRIVATE CURL::libcurl PostgreSQL::PostgreSQL SQLite3::SQLite3 yaml-cpp::yaml-cpp
                    ZLIB::ZLIB)
