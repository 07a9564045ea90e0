find_package(opentelemetry-cpp REQUIRED COMPONENTS sdk exporters_otlp_http)
find_package(prometheus-cpp REQUIRED)

esker_layer(telemetry PUBLIC esker_base PRIVATE opentelemetry-cpp::trace
            opentelemetry-cpp::otlp_http_exporter prometheus-cpp::pull)
