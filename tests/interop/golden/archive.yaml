table: core.sales
columns:
  - {name: sold_at, type: timestamptz, nullable: false}
  - {name: store_id, type: long}
  - {name: order_id, type: string}
  - {name: amount, type: "decimal(10,2)"}
  - {name: note, type: string}
primary_key: [order_id, sold_at]
partition:
  field: sold_at
  granularity: month
  timezone: Europe/Berlin
  retention: {keep: 3, action: archive}
  window: {forecast_days: 100}
compression: {kind: columnstore}
index: {kind: clustered_columnstore}
lookup: [order_id, store_id]
