table: visits
columns:
  - {name: day, type: date}
  - {name: page, type: string}
  - {name: hits, type: int}
partition:
  field: day
  granularity: week
  retention: {keep: 4}
compression: {kind: page}
index: {kind: cluster_by, columns: [page, hits desc]}
