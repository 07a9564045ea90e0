esker_layer(simulation ARROW PUBLIC esker_ops)
target_include_directories(esker_simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)

add_executable(simulate main.cc)
target_link_libraries(simulate PRIVATE esker_simulation)

foreach(format iceberg delta)
  add_test(NAME simulation_${format} COMMAND simulate run ${format} 1 200)
  add_test(NAME simulation_checks_itself_${format} COMMAND simulate check ${format})
endforeach()
