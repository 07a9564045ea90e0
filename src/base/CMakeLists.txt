esker_layer(base PUBLIC Threads::Threads)
target_compile_definitions(esker_base PRIVATE ESKER_VERSION="${PROJECT_VERSION}")
