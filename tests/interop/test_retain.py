"""Apply and retain on both formats. Other engines read the table, its archive and their history."""

import datetime as dt
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake
from engines import (
    FORMATS,
    assert_same_rows,
    data_files,
    is_delta,
    open_pyiceberg,
    read_duckdb,
    read_table,
)
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform, MonthTransform
from samples import START, events, save, snapshot_of

NOW = ("--now", "2026-04-06T09:00:00Z")
CUTOFF = START + dt.timedelta(days=3)
ROWS = events(120, range(6))
OLD, YOUNG = ROWS.filter(pc.field("time") < CUTOFF), ROWS.filter(pc.field("time") >= CUTOFF)
ARCHIVE = {"keep": 2, "action": "archive"}
# Who makes each commit: the archive's creation, the claim, the copy, the drop, the confirmation.
STEPS = ["archive", "table", "archive", "table", "archive"]


def commits(table):
    if is_delta(table):
        return sorted((table / "_delta_log").glob("*.json"))
    files = (table / "metadata").glob("v*.metadata.json")
    return sorted(files, key=lambda file: int(file.name[1:].split(".")[0]))


def versions(table):
    if is_delta(table):
        return range(DeltaTable(table).version() + 1)
    return [snapshot.snapshot_id for snapshot in open_pyiceberg(table).snapshots()]


def properties(table):
    if is_delta(table):
        return DeltaTable(table).metadata().configuration
    return open_pyiceberg(table).properties


def assert_holds(table, rows):
    assert_same_rows(read_table(table).select(rows.column_names), rows)


def at(*times):
    stamps = [time and dt.datetime.fromisoformat(time) for time in times]
    return pa.table({"time": pa.array(stamps, pa.timestamp("us", "UTC")), "id": range(len(times))})


class Lake:
    def __init__(self, esker, folder, format):
        self.esker, self.folder, self.format = esker, folder, format
        self.table, self.archive = folder / "t", folder / "t_archive"

    def plan(self, retention, **partition):
        path = self.folder / "plan.json"
        path.write_text(json.dumps({"partition": {"retention": retention, **partition}}))
        return path

    def export(self, rows, *flags):
        source = save(rows, self.folder / "in")
        return self.esker("export", source, "--to", self.table, "--format", self.format, *flags)

    def create(self, retention, rows=ROWS, **partition):
        self.export(rows, "--plan", self.plan(retention, field="time", **partition))

    def retain(self, *flags):
        return self.esker("retain", self.table, *NOW, *flags)

    def crash_after(self, steps, *flags):
        """Takes away the later commits of a whole run, which leaves just what a crash would."""
        assert self.retain(*flags)["rows_archived"] > 0
        for name in reversed(STEPS[steps:]):
            table = getattr(self, name)
            commits(table)[-1].unlink()
            (table / "metadata" / "version-hint.text").unlink(missing_ok=True)

    def assert_archived(self, young=YOUNG, old=OLD):
        assert_holds(self.table, young)
        assert_holds(self.archive, old)
        assert not [key for key in properties(self.archive) if key.startswith("esker.archive")]


@pytest.fixture(params=FORMATS)
def lake(esker, tmp_path, request):
    return Lake(esker, tmp_path, request.param)


@pytest.fixture
def delta(esker, tmp_path):
    return Lake(esker, tmp_path, "delta")


def test_drop_is_one_commit_of_metadata_and_happens_once(lake):
    lake.create({"keep": 2})
    before = snapshot_of(lake.folder)
    planned = lake.retain("--dry-run")
    assert "2026-04-03" in lake.esker.raw("retain", lake.table, *NOW, "--dry-run").stdout
    assert snapshot_of(lake.folder) == before

    files = set(lake.table.rglob("*.parquet"))
    report = lake.retain()
    assert report == planned | {"dry_run": False}
    assert (report["cutoff"], report["partitions_removed"]) == ("2026-04-04", 3)
    assert set(lake.table.rglob("*.parquet")) == files
    first, second = versions(lake.table)
    assert_same_rows(read_table(lake.table, first).select(ROWS.column_names), ROWS)
    assert_same_rows(read_table(lake.table, second).select(ROWS.column_names), YOUNG)

    before = snapshot_of(lake.folder)
    assert lake.retain()["files_removed"] == 0
    assert snapshot_of(lake.folder) == before


def test_the_cutoff_is_exact_and_neither_null_nor_2099_moves_it(lake):
    rows = at("2026-04-03T23:59:59.999999Z", "2026-04-04T00:00Z", "2099-01-01T00:00Z", None)
    lake.create({"keep": 2}, rows)
    lake.retain()
    assert_holds(lake.table, rows.slice(1))


def test_the_cutoff_is_midnight_in_the_plans_zone(lake):
    rows = at("2026-04-03T23:59:59.999999+09:00", "2026-04-04T00:00+09:00")
    lake.create({"keep": 2}, rows, timezone="Asia/Tokyo")
    assert lake.esker("retain", lake.table, "--now", "2026-04-05T14:59Z")["files_removed"] == 0
    assert lake.esker("retain", lake.table, "--now", "2026-04-05T15:00Z")["files_removed"] == 1
    assert_holds(lake.table, rows.slice(1))


def test_a_coarser_grain_keeps_rows_no_shorter_and_no_longer(lake):
    rows = at("2026-03-29T00:00Z", "2026-03-30T00:00Z", "2026-04-05T00:00Z")
    lake.create({"keep": 2}, rows, window={"history_days": 3000})
    assert lake.retain()["cutoff"] == "2026-04-04"
    assert_holds(lake.table, rows.slice(1))


def test_a_wrong_derived_column_or_unknown_bounds_keep_a_partition(delta):
    old = at("2020-01-01T00:00Z")
    wide = at("2020-01-02T00:00Z", "2026-04-07T00:00Z")
    delta.create({"keep": 30}, pa.concat_tables([old, wide.slice(0, 1)]))
    lying = wide.append_column("time_day", [[dt.date(2020, 1, 2)] * 2])
    write_deltalake(delta.table, lying, mode="append")
    blind = old.append_column("time_day", [[dt.date(2020, 1, 3)]])
    write_deltalake(delta.table, blind, mode="append")
    commit = commits(delta.table)[-1]
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    for action in actions:
        action.get("add", {}).pop("stats", None)
    commit.write_text("\n".join(map(json.dumps, actions)))

    report = delta.retain()
    assert [each["partition"] for each in report["partitions"]] == ["time_day=2020-01-01"]
    assert "statistics" in report["notes"][0]
    assert read_table(delta.table).num_rows == 4
    delta.esker("optimize", delta.table, "--full")
    assert delta.retain()["partitions_removed"] == 1


def test_a_file_under_an_earlier_month_spec_stays_while_it_has_young_rows(esker, tmp_path):
    lake, uri = Lake(esker, tmp_path, "iceberg"), f"sqlite:///{tmp_path}/catalog.db"
    catalog = SqlCatalog("default", uri=uri, warehouse=f"file://{tmp_path}")
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", at().schema.set(1, pa.field("id", pa.int64())))
    table.update_spec().add_field("time", MonthTransform(), "month").commit()
    rows = at("2026-03-31T00:00Z", "2026-04-01T00:00Z", "2026-04-05T00:00Z", "2026-04-02T00:00Z")
    table.append(rows.slice(0, 3))
    table.update_spec().remove_field("month").add_field("time", DayTransform(), "day").commit()
    table.append(rows.slice(3))

    esker("apply", lake.plan(ARCHIVE), "--to", "db.t", "--catalog", uri)
    assert esker("retain", "db.t", *NOW, "--catalog", uri)["archive"] == "db.t_archive"
    assert_same_rows(catalog.load_table("db.t").scan().to_arrow(), rows.slice(1, 2))
    assert_same_rows(catalog.load_table("db.t_archive").scan().to_arrow(), rows.take([0, 3]))

    # Another engine partitions it by a time that says nothing of a row's age.
    table.refresh()
    table.update_schema().add_column("born", table.schema().find_type("time")).commit()
    table.update_spec().remove_field("day").add_field("born", DayTransform(), "born_day").commit()
    table.append(rows.slice(2, 1).append_column("born", rows["time"].slice(0, 1)))
    assert esker("retain", "db.t", *NOW, "--catalog", uri)["files_removed"] == 0
    plan = tmp_path / "lookup.yaml"
    plan.write_text("lookup: [id]")
    assert "retention ends" in esker("apply", plan, "--to", "db.t", "--catalog", uri)["warnings"][0]
    assert esker("retain", "db.t", *NOW, "--catalog", uri)["files_removed"] == 0
    catalog.close()


def test_apply_adopts_a_table_once_and_checks_the_plan(delta):
    rows = ROWS.append_column("date", pc.cast(ROWS["time"], pa.date32()))
    write_deltalake(delta.table, rows, partition_by=["date"])
    assert delta.retain()["action"] == "none"
    before = snapshot_of(delta.table)
    wrong = delta.folder / "wrong.yaml"
    for kind, text in {
        "partition_spec_drift": "partition: {field: time, granularity: month}",
        "invalid_plan": "lookup: [usr]",
        "schema_mismatch": "columns: [{name: user, type: long}]",
    }.items():
        wrong.write_text(text)
        delta.esker.fails(kind, "apply", wrong, "--to", delta.table)
    plan = delta.plan({"keep": 2}, field="time", column="date")
    delta.esker.fails("not_found", "apply", plan, "--to", delta.folder / "none")
    planned = delta.esker("apply", plan, "--to", delta.table, "--dry-run")
    assert delta.retain("--plan", plan, "--dry-run")["partitions_removed"] == 3
    assert snapshot_of(delta.table) == before

    assert delta.esker("apply", plan, "--to", delta.table)["changes"] == planned["changes"] != []
    assert delta.esker("apply", plan, "--to", delta.table)["changes"] == []
    assert len(commits(delta.table)) == 2
    delta.retain()
    assert_holds(delta.table, YOUNG)


def test_an_append_only_table_is_refused(delta):
    delta.create(ARCHIVE)
    DeltaTable(delta.table).alter.set_table_properties({"delta.appendOnly": "true"})
    before = snapshot_of(delta.folder)
    assert "appendOnly" in delta.esker.fails("unsupported", "retain", delta.table, *NOW)
    assert snapshot_of(delta.folder) == before


def test_the_archive_owns_its_files_and_has_no_retention(lake):
    lake.create(ARCHIVE, also_by=["score"], rows=ROWS.slice(0, 20))
    old, young = (ROWS.slice(0, 20).filter(pc.field("id").isin(r["id"])) for r in (OLD, YOUNG))
    assert lake.retain()["rows_archived"] == old.num_rows
    for version in versions(lake.table):
        assert read_table(lake.table, version).num_rows in (20, young.num_rows)
    assert {read_table(lake.archive, v).num_rows for v in versions(lake.archive)} <= {0, len(old)}
    before = snapshot_of(lake.folder)
    assert lake.retain()["files_removed"] == 0
    assert lake.esker("retain", lake.archive, *NOW)["action"] == "none"
    assert snapshot_of(lake.folder) == before

    lake.esker("vacuum", lake.table, "--older-than", "0", "--force")
    assert len(list(lake.table.rglob("*.parquet"))) == len(data_files(lake.table))
    lake.assert_archived(young, old)
    assert_same_rows(read_duckdb(lake.archive).select(old.column_names), old)
    assert "score" in lake.esker("optimize", lake.archive)["partition_spec"]


def test_the_archive_follows_new_columns_and_is_remembered(lake):
    lake.create(ARCHIVE)
    lake.archive = lake.folder / "cold" / "storage"
    for place in (lake.table, lake.table / "inner", lake.folder):
        lake.esker.fails("usage", "retain", lake.table, *NOW, "--archive-to", place)
    lake.esker("retain", lake.table, "--now", "2026-01-01", "--archive-to", lake.archive)
    lake.retain()
    late = events(5, seed=1).append_column("extra", [["x"] * 5])
    lake.export(late)
    assert lake.retain()["rows_archived"] == 5
    lake.assert_archived(old=pa.concat_tables([OLD, late], promote_options="default"))


def test_a_copy_of_a_table_leaves_the_originals_archive_alone(delta):
    delta.create(ARCHIVE)
    delta.archive = delta.folder / "cold"
    delta.crash_after(3, "--archive-to", delta.archive)
    copy = shutil.copytree(delta.table, delta.folder / "copy")
    before = snapshot_of(delta.archive)
    assert "--archive-to" in delta.esker.fails("usage", "retain", copy, *NOW)
    delta.esker("retain", copy, *NOW, "--archive-to", delta.folder / "own")
    assert_holds(delta.folder / "own", OLD)
    assert snapshot_of(delta.archive) == before


@pytest.mark.parametrize("steps", [3, 4])
def test_a_table_and_its_archive_may_be_copied_in_mid_batch(delta, steps):
    delta.create(ARCHIVE)
    delta.archive = delta.folder / "cold"
    delta.crash_after(steps, "--archive-to", delta.archive)
    copy = shutil.copytree(delta.table, delta.folder / "copy")
    own = shutil.copytree(delta.archive, delta.folder / "own")
    delta.esker("retain", copy, *NOW, "--archive-to", own)
    assert_holds(copy, YOUNG)
    assert_holds(own, OLD)


def test_a_table_may_move_with_its_archive_but_not_without(delta):
    delta.create(ARCHIVE)
    delta.crash_after(3)
    delta.table = delta.table.rename(delta.folder / "u")
    delta.archive = delta.archive.rename(delta.folder / "u_archive")
    delta.retain()
    delta.assert_archived()

    delta.archive.rename(delta.folder / "away")
    assert "has gone" in delta.esker.fails(
        "not_found", "retain", delta.table, "--now", "2027-01-01"
    )
    assert_holds(delta.table, YOUNG)


@pytest.mark.parametrize("steps", range(1, len(STEPS)))
def test_a_crash_at_any_step_loses_and_doubles_nothing(lake, steps):
    lake.create(ARCHIVE)
    lake.crash_after(steps)
    for table in (lake.table, lake.archive):
        report = lake.esker("optimize", table, "--full")
        held = [each for each in report["partitions"] if each["reason"] == "being archived"]
        assert len(held) == (3 if steps in ((2, 3) if table == lake.table else (3, 4)) else 0)
        lake.esker("vacuum", table, "--older-than", "0", "--orphan-age", "0", "--force")
    lake.retain()
    lake.assert_archived()


@pytest.mark.parametrize("steps", [2, 3])
def test_a_batch_that_changed_meanwhile_is_withdrawn_and_made_again(lake, steps):
    lake.create(ARCHIVE)
    lake.crash_after(steps)
    corrected = events(7, seed=1)
    lake.export(corrected, "--replace-where", "time < '2026-04-02'")
    lake.retain()
    later = OLD.filter(pc.field("time") >= START + dt.timedelta(days=1))
    lake.assert_archived(old=pa.concat_tables([corrected, later]))


def test_a_batch_that_the_plan_now_keeps_is_withdrawn(lake):
    lake.create(ARCHIVE)
    lake.crash_after(3)
    assert lake.retain("--plan", lake.plan("none"))["files_removed"] == 0
    lake.assert_archived(ROWS, ROWS.slice(0, 0))
    assert lake.esker("optimize", lake.table, "--full")["partitions_rewritten"] == 6


def test_rows_stay_if_their_copy_is_in_doubt(delta):
    delta.create(ARCHIVE)
    delta.crash_after(3)
    DeltaTable(delta.archive).delete("time_day = '2026-04-01'")
    assert "unfinished" in delta.esker.fails("unsupported", "retain", delta.table, *NOW)
    shutil.rmtree(delta.archive)
    assert "--archive-to" in delta.esker.fails("not_found", "retain", delta.table, *NOW)
    assert_holds(delta.table, ROWS)
    delta.retain("--archive-to", delta.archive)
    delta.assert_archived()


def test_rows_that_spark_deletes_meanwhile_are_not_archived(lake, spark, spark_warehouse):
    if lake.format == "iceberg":
        name, lake.table = "ice.db.retained", spark_warehouse / "db" / "retained"
        lake.archive = lake.table.with_name("retained_archive")
        setting = "'write.delete.mode' = 'merge-on-read'"
    else:
        name, setting = f"delta.`{lake.table}`", "'delta.enableDeletionVectors' = true"
    lake.create(ARCHIVE)
    files = set(data_files(lake.table))
    lake.crash_after(3)
    spark.sql(f"alter table {name} set tblproperties ({setting})")
    spark.sql(f"delete from {name} where id % 5 = 0")
    assert set(data_files(lake.table)) == files
    lake.retain()
    left = pc.field("id").isin([id for id in range(len(ROWS)) if id % 5])
    lake.assert_archived(YOUNG.filter(left), OLD.filter(left))
    assert spark.read.format(lake.format).load(str(lake.archive)).count() == len(OLD.filter(left))


def test_retains_race_each_other_and_optimize_and_late_rows(lake):
    lake.create(ARCHIVE)
    late = [events(10, (0, 1), seed) for seed in (1, 2)]
    sources = [save(rows, lake.folder / "in") for rows in late]
    commands = [("retain", lake.table, *NOW)] * 3 + [("optimize", lake.table, "--full")]
    commands += [("export", source, "--to", lake.table) for source in sources]
    with ThreadPoolExecutor(len(commands)) as pool:
        reports = list(pool.map(lambda command: lake.esker(*command), commands))
    reports.append(lake.retain())
    assert sum(report.get("rows_archived", 0) for report in reports) == len(OLD) + 20
    lake.assert_archived(old=pa.concat_tables([OLD, *late]))
