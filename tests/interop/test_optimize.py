import datetime as dt
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from engines import FORMATS, assert_same_rows, data_files, duck, open_pyiceberg, read_table
from samples import assert_sorted, events, files_by_folder, read_files, save, snapshot_of

each_format = pytest.mark.parametrize("fmt", FORMATS)
SECOND_DAY = ("--now", "2026-04-02T12:00:00Z")


class Table:
    def __init__(self, esker, folder):
        self.esker, self.inputs, self.parts = esker, folder, []
        # A folder above the table that looks like a partition must not matter.
        self.path = folder / "date=2026-06-06" / "table"

    def append(self, count, days, *flags):
        self.parts.append(events(count, days, seed=len(self.parts)))
        return self.esker("export", save(self.parts[-1], self.inputs), "--to", self.path, *flags)

    def optimize(self, *flags):
        return self.esker("optimize", self.path, *flags)

    def rewritten(self, *flags):
        return self.optimize(*flags)["partitions_rewritten"]

    def assert_whole(self):
        expected = pa.concat_tables(self.parts)
        assert_same_rows(read_table(self.path).select(expected.column_names), expected)

    def assert_settled(self, *flags):
        """Another run writes nothing, and works with the data files out of its reach."""
        before = snapshot_of(self.path)
        files = [Path(file) for file in data_files(self.path)]
        for file in files:
            file.rename(file.with_suffix(".away"))
        report = self.optimize(*flags)
        for file in files:
            file.with_suffix(".away").rename(file)
        assert (report["partitions_rewritten"], report["files_read"]) == (0, 0)
        assert snapshot_of(self.path) == before


@pytest.fixture
def table(esker, tmp_path):
    return Table(esker, tmp_path)


@each_format
def test_only_what_changed_is_rewritten(esker, table, fmt):
    for _ in range(11):  # Past a Delta checkpoint.
        table.append(200, (0, 1), "--format", fmt, "--time", "time")
    report = table.optimize("--zorder", "user,score")
    assert (report["partitions_rewritten"], report["files_removed"], report["files_added"]) == (
        2,
        22,
        2,
    )
    table.assert_settled()
    esker("vacuum", table.path, "--older-than", "0", "--force")
    table.assert_settled("--zorder", "user,score")

    first_day, second_day = sorted(files_by_folder(table.path).items())
    table.append(10, (0,))
    report = table.optimize()
    assert (report["partitions_rewritten"], report["partitions_skipped"]) == (1, 1)
    assert files_by_folder(table.path)[second_day[0]] == second_day[1]
    assert files_by_folder(table.path)[first_day[0]] != first_day[1]

    assert table.rewritten("--sort", "id desc") == 2
    for files in files_by_folder(table.path).values():
        assert_sorted(read_files(files), ("id", "descending"))
    table.assert_settled()
    assert table.rewritten("--full") == 2
    table.assert_whole()


@each_format
def test_window_where_and_dry_run(esker, table, fmt):
    for _ in range(2):
        table.append(100, (0, 5, 9), "--format", fmt, "--time", "time")
    before = snapshot_of(table.path)
    plan = table.optimize("--dry-run", "--sort", "user", "--window", "3d", "--now", "2026-04-12")
    assert [(one["action"], one["reason"]) for one in plan["partitions"]] == [
        ("sort", "2 files not in order"),
        *[("skip", "outside --window")] * 2,
    ]
    assert plan["partitions"][0]["bytes"] > 0
    assert "tiem" in esker.fails(
        "usage", "optimize", table.path, "--sort", "id", "--where", "tiem > 1"
    )
    assert snapshot_of(table.path) == before
    assert table.rewritten("--where", "time < '2026-04-02'") == 1
    assert table.rewritten() == 2
    table.assert_whole()


def test_today_merges_in_tiers_and_a_past_day_at_once(table):
    for _ in range(3):
        table.append(100, (1,), "--time", "time", "--sort", "user")
    table.assert_settled(*SECOND_DAY)
    table.append(100, (1,))
    assert table.optimize(*SECOND_DAY)["files_removed"] == 4
    table.append(100, (1,))
    table.assert_settled(*SECOND_DAY)
    assert table.optimize("--now", "2026-04-03")["files_removed"] == 2
    table.assert_whole()


def test_a_day_of_appends_is_rewritten_a_bounded_number_of_times(table):
    written, runs = 0, 0
    for _ in range(288):
        table.append(400, (1,), "--format", "delta", "--time", "time", "--sort", "user")
        report = table.optimize(*SECOND_DAY)
        written += report["bytes_added"]
        runs += 1 + report["files_added"] - report["files_removed"]
        assert runs <= 16
    files = data_files(table.path)
    assert len(files) == runs
    assert written <= 8 * sum(Path(file).stat().st_size for file in files)
    table.assert_whole()


def test_large_files_that_overlap_become_disjoint(table):
    for _ in range(8):
        table.append(3000, (0,), "--time", "time", "--sort", "user")
    table.optimize("--file-size", "32KB")
    files = data_files(table.path)
    assert len(files) >= 4
    assert_sorted(read_files(files), "user", "time")
    table.assert_settled("--file-size", "32KB")


@pytest.mark.parametrize("size", ["1KB", "60KB", "1MB"])
def test_a_second_merge_does_nothing_whatever_the_sizes(table, size):
    for _ in range(6):
        table.append(3000, (0,))
    table.optimize("--file-size", size)
    table.assert_settled("--file-size", size)
    table.assert_whole()


def test_z_order_lets_each_column_prune(table):
    table.append(64_000, (0,), "--zorder", "user,id,time", "--row-group-rows", 1000)
    (file,) = data_files(table.path)
    footer = pq.read_metadata(file)
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    sample = random.Random(1).sample(table.parts[0].to_pylist(), 100)
    for place, name in [(0, "time"), (1, "user"), (3, "id")]:
        bounds = [group.column(place).statistics for group in groups]
        read = sum(one.min <= row[name] <= one.max for row in sample for one in bounds)
        assert read / len(sample) / len(groups) < 0.28
    assert not open_pyiceberg(table.path).sort_order().fields
    table.assert_whole()


def test_files_of_an_older_spec_move_to_the_current_one(table, tmp_path):
    table.append(300, (0, 7))
    (tmp_path / "plan.yaml").write_text("partition: {field: time, granularity: week}")
    table.append(300, (0, 7), "--plan", tmp_path / "plan.yaml", "--evolve")
    table.optimize()
    iceberg = open_pyiceberg(table.path)
    specs = [task.file.spec_id for task in iceberg.scan().plan_files()]
    assert specs == [iceberg.spec().spec_id] * 2
    assert read_table(table.path)["time_week"].null_count == 0
    table.assert_whole()
    table.assert_settled()


def test_a_move_keeps_the_nulls_of_an_adopted_column(esker, export, tmp_path):
    monday = dt.date(2026, 3, 30)
    times = [dt.datetime(2026, 4, 1, hour, tzinfo=dt.UTC) for hour in range(3)]
    rows = pa.table({"time": times, "week": [monday, None, monday]})
    export(rows[:2], tmp_path / "t")
    plan = "{partition: {field: time, granularity: week, column: week}}"
    export(rows[2:], tmp_path / "t", "--plan", plan, "--evolve")
    assert esker("optimize", tmp_path / "t")["files_removed"] > 0
    assert_same_rows(read_table(tmp_path / "t"), rows)


def foreign_table(table, count, sort=None, **options):
    """A Delta table of four files by delta-rs, whose data files pyarrow then writes anew."""
    for seed in range(4):
        rows = events(count, seed=seed)
        table.parts.append(rows)
        write_deltalake(table.path, rows.sort_by(sort) if sort else rows, mode="append")
    for commit in (table.path / "_delta_log").glob("*.json"):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for add in (action["add"] for action in actions if "add" in action):
            file = table.path / add["path"]
            pq.write_table(read_files([file]), file, **options)
            add["size"] = file.stat().st_size
        commit.write_text("\n".join(map(json.dumps, actions)))


def test_with_no_order_small_files_merge_by_time(table):
    foreign_table(table, 200)
    assert table.optimize()["partitions"][0]["action"] == "merge"
    assert_sorted(read_files(data_files(table.path)), "time")
    table.assert_settled()
    commit = (table.path / "_delta_log" / f"{4:020}.json").read_text().splitlines()
    changes = [json.loads(line) for line in commit]
    flags = [
        one[kind]["dataChange"] for one in changes for kind in ("add", "remove") if kind in one
    ]
    assert flags == [False] * 5


@pytest.mark.parametrize("flags", [(), ("--merge-only",)])
def test_the_order_and_filters_of_another_writer_are_kept(table, flags):
    sorting = [pq.SortingColumn(1, descending=True)]
    bloom = {"id": {"ndv": 200, "fpp": 0.01}}
    foreign_table(
        table, 200, [("user", "descending")], sorting_columns=sorting, bloom_filter_options=bloom
    )
    table.optimize(*flags)
    (file,) = data_files(table.path)
    assert_sorted(read_files([file]), ("user", "descending"))
    query = "select path_in_schema from parquet_metadata(?) where bloom_filter_length > 0"
    assert duck().execute(query, [file]).fetchall() == [("id",)]
    table.assert_settled(*flags)
    table.assert_whole()


def test_merge_only_reclusters_nothing(table):
    foreign_table(table, 200)
    before = read_files(data_files(table.path))
    table.optimize("--merge-only", "--sort", "user")
    ids = read_files(data_files(table.path))["id"].to_pylist()
    assert sorted(ids) == sorted(before["id"].to_pylist())
    assert all(ids[at + 1] == ids[at] + 1 for at in range(len(ids) - 1) if at % 200 != 199)
    assert table.rewritten() == 1


@each_format
def test_one_bad_partition_does_not_stop_the_others(esker, table, tmp_path, fmt):
    for _ in range(2):
        table.append(100, (0, 1, 2), "--format", fmt, "--time", "time")
    victim = Path(data_files(table.path)[0])
    shutil.copy(victim, tmp_path / "good")
    victim.write_bytes(victim.read_bytes()[:-20])
    done = esker.raw("optimize", table.path, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["partitions_rewritten"], report["partitions_failed"]) == (
        1,
        2,
        1,
    )
    assert victim.name in report["message"]
    shutil.copy(tmp_path / "good", victim)
    assert table.rewritten() == 1
    table.assert_whole()


@each_format
def test_two_optimizers_beside_a_busy_writer(table, fmt):
    for _ in range(4):
        table.append(5000, (0,), "--format", fmt, "--time", "time")
    with ThreadPoolExecutor(2) as pool:
        flags = (*SECOND_DAY, "--where", "time < '2026-04-02'")
        runs = [pool.submit(table.optimize, *flags) for _ in range(2)]
        while not all(run.done() for run in runs):
            table.append(10, (1,))
    reports = [run.result() for run in runs]
    assert sorted(report["files_removed"] for report in reports) == [0, 4]
    assert len(list(table.path.glob("**/*2026-04-01/*.parquet"))) == 5
    table.assert_whole()


def test_rows_that_another_engine_deleted_stay_deleted(table):
    table.append(500, (0,), "--format", "delta", "--time", "time", "--sort", "user")
    DeltaTable(str(table.path)).delete("id < 100")
    table.parts[0] = table.parts[0].filter(pc.field("id") >= 100)
    assert table.rewritten() == 1
    table.assert_whole()
