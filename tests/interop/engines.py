"""Reads tables back with engines other than ours."""

import functools
from collections import Counter
from pathlib import Path

import duckdb
import duckdb_extensions
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.table import StaticTable

FORMATS = ["iceberg", "delta"]


def is_delta(table):
    return (Path(table) / "_delta_log").is_dir()


def metadata_file(table):
    """The newest metadata file of an Iceberg table in a folder."""
    files = (Path(table) / "metadata").glob("v*.metadata.json")
    return max(files, key=lambda file: int(file.name[1:].split(".")[0]))


def open_pyiceberg(table):
    return StaticTable.from_metadata(str(metadata_file(table)))


def read_table(table, version=None):
    """The rows as PyIceberg or delta-rs sees them."""
    if is_delta(table):
        query = QueryBuilder().register("t", DeltaTable(str(table), version=version))
        return pa.table(query.execute("select * from t").read_all())
    return open_pyiceberg(table).scan(snapshot_id=version).to_arrow()


def data_files(table):
    """The paths of the live data files, as PyIceberg or delta-rs sees them."""
    if is_delta(table):
        return sorted(DeltaTable(str(table)).file_uris())
    tasks = open_pyiceberg(table).scan().plan_files()
    return sorted(task.file.file_path.removeprefix("file://") for task in tasks)


@functools.cache
def duck():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for extension in ("avro", "iceberg", "delta"):
        duckdb_extensions.import_extension(extension, con=connection)
        connection.load_extension(extension)
    connection.execute("set TimeZone = 'UTC'")
    return connection


def read_duckdb(table, where="true"):
    scan = "delta_scan" if is_delta(table) else "iceberg_scan"
    source = table if is_delta(table) else metadata_file(table)
    return duck().execute(f"from {scan}(?) where {where}", [str(source)]).to_arrow_table()


def assert_same_rows(actual, expected):
    """Equal as bags of rows, with `actual` cast to the types of `expected`."""
    assert sorted(actual.column_names) == sorted(expected.column_names)
    assert actual.num_rows == expected.num_rows
    actual = actual.select(expected.column_names).cast(expected.schema)
    if expected.num_rows > 10_000:
        keys = [(name, "ascending") for name in expected.column_names]
        assert actual.sort_by(keys).equals(expected.sort_by(keys))
    else:
        assert Counter(map(repr, actual.to_pylist())) == Counter(map(repr, expected.to_pylist()))
