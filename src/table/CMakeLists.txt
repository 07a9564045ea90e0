esker_layer(table ARROW PUBLIC esker_store esker_plan)
