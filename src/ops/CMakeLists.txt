find_package(PostgreSQL REQUIRED)

esker_layer(ops ARROW PUBLIC esker_engine esker_input esker_iceberg esker_delta esker_sql
            PRIVATE PostgreSQL::PostgreSQL)
