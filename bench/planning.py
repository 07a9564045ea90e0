"""Opens a table of 100,000 files and plans a filter: Esker against PyIceberg and delta-rs.

The tables are metadata alone, which answers both filters. Esker's time is its whole process; the
peers are spared their start-up and imports.
"""

import json
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from measure import ESKER, Sample
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import StaticTable
from pyiceberg.typedef import Record
from scoreboard import Scoreboard

FILES = 100_000
TENANTS = 100  # Each has one file a day.
FILES_PER_COMMIT = 5_000
ROWS = 1_000
EPOCH = date(1970, 1, 1)
FIRST_DAY = date(2023, 1, 1)
MEASURES = [f"measure_{i}" for i in range(6)]
SCHEMA = pa.schema([("day", pa.date32())] + [(name, pa.int64()) for name in ["tenant", *MEASURES]])
TARGETS = {"PyIceberg": 5.0, "delta-rs": 1.0}


@dataclass
class File:
    name: str
    day: date
    bounds: dict[str, tuple[int, int]]


def describe_file(number: int) -> File:
    days, tenant = divmod(number, TENANTS)
    bounds = {"tenant": (tenant, tenant)}
    for i, name in enumerate(MEASURES):
        lower = (number + i) * 2_654_435_761 % 1_000_003
        bounds[name] = (lower, lower * 7 + 1)
    return File(f"{number:032x}.parquet", FIRST_DAY + timedelta(days), bounds)


def iceberg_file(file: File, location: str) -> DataFile:
    days = (file.day - EPOCH).days
    lower, upper = {1: struct.pack("<i", days)}, {1: struct.pack("<i", days)}
    for field, (low, high) in enumerate(file.bounds.values(), start=2):
        lower[field], upper[field] = struct.pack("<q", low), struct.pack("<q", high)
    described = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=f"{location}/data/{file.name}",
        file_format=FileFormat.PARQUET,
        partition=Record(days),
        record_count=ROWS,
        file_size_in_bytes=1 << 20,
        column_sizes=dict.fromkeys(lower, 1 << 17),
        value_counts=dict.fromkeys(lower, ROWS),
        null_value_counts=dict.fromkeys(lower, 0),
        lower_bounds=lower,
        upper_bounds=upper,
    )
    described.spec_id = 1
    return described


def write_iceberg(folder: Path, commits: list[list[File]]) -> str:
    """Returns the table's metadata file."""
    catalog = SqlCatalog("bench", uri="sqlite:///:memory:", warehouse=str(folder))
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", SCHEMA)
    table.update_spec().add_identity("day").commit()
    for files in commits:
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            for file in files:
                append.append_data_file(iceberg_file(file, table.location()))
    return table.metadata_location


def delta_action(file: File) -> str:
    stats = {
        "numRecords": ROWS,
        "minValues": {name: low for name, (low, _) in file.bounds.items()},
        "maxValues": {name: high for name, (_, high) in file.bounds.items()},
        "nullCount": dict.fromkeys(file.bounds, 0),
    }
    add = {
        "path": f"day={file.day}/{file.name}",
        "partitionValues": {"day": str(file.day)},
        "size": 1 << 20,
        "modificationTime": 0,
        "dataChange": True,
        "stats": json.dumps(stats, separators=(",", ":")),
    }
    return json.dumps({"add": add}) + "\n"


def write_delta(folder: Path, commits: list[list[File]]) -> str:
    DeltaTable.create(folder, SCHEMA, partition_by=["day"])
    for version, files in enumerate(commits, start=1):
        commit = folder / "_delta_log" / f"{version:020}.json"
        commit.write_text("".join(map(delta_action, files)))
    DeltaTable(folder).create_checkpoint()
    return str(folder)


# Each contestant returns the number of files that the filter leaves.


def esker(table: str, where: str) -> int:
    command = [str(ESKER), "scan", table, "--count", "--where", where]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) // ROWS


def pyiceberg(table: str, where: str) -> int:
    return len(list(StaticTable.from_metadata(table).scan(row_filter=where).plan_files()))


def delta_rs_by_partition(table: str, since: date) -> int:
    return len(DeltaTable(table).file_uris([("day", ">=", str(since))]))


def delta_rs_by_statistics(table: str, tenant: int) -> int:
    files = pa.table(DeltaTable(table).get_add_actions(flatten=True))
    may_match = (pc.field("min.tenant") <= tenant) & (pc.field("max.tenant") >= tenant)
    return int(files.filter(may_match).num_rows)


def race(
    ours: Callable[[], int], theirs: Callable[[], int], expected: int, rounds: int
) -> tuple[float, float]:
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        for contestant, samples in zip((ours, theirs), seconds, strict=True):
            start = time.perf_counter()
            found = contestant()
            samples.append(time.perf_counter() - start)
            if found != expected:
                raise SystemExit(f"{contestant} planned {found} files, not {expected}")
    return statistics.median(seconds[0]), statistics.median(seconds[1])


def planning(board: Scoreboard, rounds: int) -> None:
    every = list(map(describe_file, range(FILES)))
    commits = [every[i : i + FILES_PER_COMMIT] for i in range(0, FILES, FILES_PER_COMMIT)]
    since, tenant = every[FILES // 2].day, 7
    late, owned = f"day >= '{since}'", f"tenant = {tenant}"
    expected = {
        late: sum(file.day >= since for file in every),
        owned: sum(file.bounds["tenant"][0] == tenant for file in every),
    }
    with tempfile.TemporaryDirectory() as work:
        iceberg = write_iceberg(Path(work) / "iceberg", commits)
        delta = write_delta(Path(work) / "delta", commits)
        for table, where, peer, theirs in [
            (iceberg, late, "PyIceberg", partial(pyiceberg, iceberg, late)),
            (iceberg, owned, "PyIceberg", partial(pyiceberg, iceberg, owned)),
            (delta, late, "delta-rs", partial(delta_rs_by_partition, delta, since)),
            (delta, owned, "delta-rs", partial(delta_rs_by_statistics, delta, tenant)),
        ]:
            ours, other = race(partial(esker, table, where), theirs, expected[where], rounds)
            job = f"Plan {FILES:,} files by {'partition' if where == late else 'statistics'}"
            board.race(job, {"esker": Sample(ours), peer: Sample(other)}, TARGETS[peer])
