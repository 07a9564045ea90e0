"""Rows and plans for the tests of the two table formats."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

START = datetime(2026, 4, 1, tzinfo=UTC)


def events(ids):
    """Four rows a day."""
    times = [START + timedelta(hours=6 * i) for i in ids]
    return pa.table({"id": ids, "name": [f"{i % 3}n{i}" for i in ids], "ts": times})


def many_types():
    columns = {
        "flag": [True, None],
        "small": pa.array([-1, None], pa.int32()),
        "real": pa.array([0.5, None], pa.float32()),
        "ratio": [-2.25, None],
        "price": pa.array([Decimal("-1.00"), None], pa.decimal128(9, 2)),
        "huge": pa.array([Decimal("1234567890123456789.01"), None], pa.decimal128(30, 2)),
        "born": [date(1969, 12, 31), None],
        "wall": [datetime(2026, 1, 1, 12, 0, 0, 750), None],
        "blob": [b"\x00\xff", None],
        "point": [{"x": 1, "tags": ["a", None]}, None],
        "counts": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
    }
    rows = events(list(range(12)))
    for name, column in zip(columns, pa.table(columns).columns, strict=True):
        rows = rows.append_column(name, column.take([i % 2 for i in range(12)]))
    return rows


def write_plan(path, field, also_by):
    partition = {"strategy": "range_by_time_dimension", "field": field, "granularity": "day"}
    path.write_text(json.dumps({"partition": partition | {"also_by": also_by}}))
    return path
