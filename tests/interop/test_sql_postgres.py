"""`esker ddl --dialect postgres` and `esker apply`, on a real server."""

import datetime as dt
import json
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from servers_postgres import PASSWORD
from sql_plans import AWKWARD, CLOCKS, GRAINS, Calendar, ddl, every_type, granule, make_plan, quoted

NOW = dt.datetime(2026, 3, 15, 12, tzinfo=dt.UTC)
DAY = dt.timedelta(1)


class Database:
    def __init__(self, esker, uri, connection):
        self.esker, self.uri, self.execute = esker, uri, connection.execute

    def arguments(self, plan, *flags, now=NOW):
        return ("apply", "-", "--to", self.uri, "--now", now.isoformat(), *flags), json.dumps(plan)

    def apply(self, plan, *flags, now=NOW):
        words, text = self.arguments(plan, *flags, now=now)
        return self.esker(*words, input=text)

    def refuses(self, kind, plan, *flags, now=NOW):
        before = self.catalogue()
        words, text = self.arguments(plan, *flags, now=now)
        message = self.esker.fails(kind, *words, input=text)
        assert self.catalogue() == before
        return message

    def list(self, query, *parameters):
        return [row[0] for row in self.execute(query, parameters or None)]

    def catalogue(self):
        """Changes whenever any DDL does."""
        tables = ("pg_class", "pg_attribute", "pg_proc", "pg_description", "pg_namespace")
        return [self.list(f"SELECT sum(xmin::text::bigint) FROM {name}") for name in tables]

    def insert(self, rows, table="core.events"):
        for row in rows.items():
            self.execute(f"INSERT INTO {table.replace('%', '%%')} VALUES (%s, %s)", row)

    def ids(self, table="core.events"):
        return sorted(self.list(f"SELECT id FROM {table}"))

    def places(self):
        return dict(self.execute("SELECT id, tableoid::regclass::text FROM core.events"))

    def spans(self):
        return self.list("SELECT span FROM core.core_events_partition_bounds() ORDER BY span")


@pytest.fixture
def db(esker, postgres_uri):
    with psycopg.connect(postgres_uri, autocommit=True) as connection:
        yield Database(esker, postgres_uri, connection)


def assert_contiguous(spans):
    assert [span.upper for span in spans[:-1]] == [span.lower for span in spans[1:]]


@pytest.mark.parametrize(
    ("grain", "kind", "action"),
    [
        *((grain, "timestamptz", "archive") for grain in GRAINS),
        ("week", "date", "drop"),
        ("month", "timestamp", "drop"),
        ("quarter", "timestamptz", "drop"),
    ],
)
def test_the_window_slides_across_the_calendars_edges(esker, db, grain, kind, action):
    retention = {"keep": 1, "action": action}
    plan = make_plan(kind, granularity=grain, timezone="Europe/Berlin", retention=retention)
    plan["partition"] |= {"look_ahead": 2, "window": {"history_days": 800 * (grain != "day")}}
    calendar = Calendar(plan)
    for statement in ddl(esker, plan, "postgres", CLOCKS[0])["statements"] * 2:
        db.execute(statement)
    rows = calendar.rows(CLOCKS)
    db.insert(rows)
    db.execute("SET TimeZone = 'America/New_York'")

    for now in CLOCKS:
        db.execute("CALL core.core_events_partition_extend(%s)", [now])
        db.execute("CALL core.core_events_partition_retain(%s)", [now])
        expired = calendar.expired(rows, now)
        assert db.ids() == sorted(rows.keys() - expired)
        if action == "archive":
            assert db.ids("core.events_archive") == sorted(expired)
        starts = [calendar.start(granule(calendar.today(now), grain, i)) for i in range(4)]
        assert [(span.lower, span.upper) for span in db.spans()[-3:]] == list(
            zip(starts, starts[1:], strict=False)
        )
        assert_contiguous(db.spans())

    before = db.catalogue(), db.ids()
    db.execute("CALL core.core_events_partition_retain(%s)", [CLOCKS[-1]])
    assert (db.catalogue(), db.ids()) == before


@pytest.mark.parametrize(
    ("zone", "day"), [("America/Havana", "2025-11-02"), ("America/Santiago", "2025-09-07")]
)
def test_a_day_starts_right_when_midnight_is_repeated_or_skipped(db, zone, day):
    plan = make_plan(timezone=zone, look_ahead=0)
    start = Calendar(plan).start(dt.date.fromisoformat(day))
    db.apply(plan, now=start)
    assert [span.lower for span in db.spans()] == [start]


def test_a_coarser_grain_keeps_rows_as_long(db):
    plan = make_plan("date", retention={"keep": 730})
    plan["partition"]["window"] = {"history_days": 1825, "forecast_days": 365}
    assert db.apply(plan)["granularity"] == "week"
    spans = db.spans()
    assert NOW.date() - 730 * DAY in spans[0] and NOW.date() + 365 * DAY in spans[-1]
    assert {span.lower.weekday() for span in spans} == {0}


def test_the_procedures_read_the_clock(esker, db):
    plan = make_plan(granularity="year", retention={"keep": 1})
    script = esker.raw("ddl", "-", "--dialect", "postgres", input=json.dumps(plan)).stdout
    subprocess.run(
        ["psql", "-Xq", "-1", "-vON_ERROR_STOP=1", db.uri], input=script, text=True, check=True
    )
    now = dt.datetime.now(dt.UTC)
    db.insert({1: now, 2: now - 800 * DAY})
    db.execute("CALL core.core_events_partition_retain()")
    assert db.places() == {1: f"core.events_p{now.year}"}


def test_strays_move_to_their_new_partition_and_missed_runs_leave_no_gap(db):
    plan = make_plan(look_ahead=0)
    db.apply(plan)
    db.insert({1: NOW + 3 * DAY, 2: NOW.replace(year=2099)})
    plan["partition"]["look_ahead"] = 7
    db.apply(plan)
    assert db.places() == {1: "core.events_p20260318", 2: "core.events_default"}
    assert len(db.apply(plan, now=NOW + 10 * DAY)["partitions_created"]) == 10
    assert_contiguous(db.spans())


def test_bounds_do_not_depend_on_the_session(db):
    plan = make_plan(granularity="week", look_ahead=0)
    db.uri += "?options=-cTimeZone%3DAmerica/New_York%20-cDateStyle%3DGerman"
    db.apply(plan, now=dt.datetime(2024, 12, 23, tzinfo=dt.UTC))
    db.execute("SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'SQL, DMY'")
    db.execute("CALL core.core_events_partition_extend('2024-12-30Z')")
    db.execute("RESET ALL")
    db.insert({1: "2024-12-29 23:59:59.999999Z", 2: "2024-12-30Z"})
    assert db.places() == {1: "core.events_p2024w52", 2: "core.events_p2025w01"}


def test_a_window_of_more_partitions_than_one_batch(db):
    plan = make_plan(window={"history_days": 450}, retention={"keep": 450})
    assert len(db.apply(plan)["partitions_created"]) == 458
    assert len(db.apply(plan, now=NOW + 1000 * DAY)["partitions_removed"]) == 458


def test_awkward_and_long_names(db):
    names = [AWKWARD, "x" * 62 + "a", "x" * 62 + "b", "ж" * 40 + "a", "ж" * 40 + "b"]
    storage = {"lookup": [AWKWARD], "primary_key": ["id", AWKWARD]}
    procedures = set()
    for name in names:
        plan = make_plan(table=f"{quoted(AWKWARD)}.{quoted(name)}", time=AWKWARD, storage=storage)
        plan["partition"]["retention"] = {"keep": 0, "action": "archive"}
        procedures |= set(db.apply(plan)["maintenance"].values())
        if len(name.encode()) <= 63:
            db.insert({1: NOW - DAY, 2: NOW, 3: NOW + 8 * DAY}, plan["table"])
        report = db.apply(plan, now=NOW + DAY)
        assert report["statements"] == [] and len(report["partitions_removed"]) == 1
        if len(name.encode()) <= 63:
            assert db.ids(plan["table"]) == [3]
    assert len(procedures) == 2 * len(names)
    assert procedures <= set(db.list("SELECT proname FROM pg_proc"))
    assert db.ids(f"{quoted(AWKWARD)}.{quoted(AWKWARD + '_archive')}") == [1, 2]


def test_retain_gives_up_on_a_lock_and_lets_inserts_through(db):
    plan = make_plan(retention={"keep": 0})
    db.apply(plan, now=NOW - DAY)
    db.execute("CALL core.core_events_partition_extend(%s)", [NOW])
    db.insert({1: NOW - DAY})
    with psycopg.connect(db.uri) as reader, ThreadPoolExecutor() as pool:
        reader.execute("SELECT * FROM core.events")
        words, text = db.arguments(plan, "--lock-timeout", "1s")
        run = pool.submit(db.esker.fails, "unavailable", *words, input=text)
        while not run.done() and not db.list("SELECT 1 FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        db.execute("SET statement_timeout = '30s'")
        db.insert({2: NOW})
        assert "lock timeout" in run.result()
        assert db.ids() == [1, 2]
    with psycopg.connect(db.uri) as scheduler:
        scheduler.execute("CALL core.core_events_partition_retain(%s)", [NOW])
        assert scheduler.execute("SHOW lock_timeout").fetchone() == ("5s",)
    assert db.ids() == [2]


def test_a_second_apply_runs_no_ddl(db):
    storage = {"compression": "lz4", "primary_key": ["id"], "lookup": ["c5"]}
    storage["index"] = {"kind": "cluster_by", "columns": ["c1 desc", "c9 nulls first"]}
    plan = every_type(make_plan(storage=storage, retention={"keep": 3, "action": "archive"}))
    before = db.catalogue()
    planned = db.apply(plan, "--dry-run")["statements"]
    assert db.catalogue() == before
    assert db.apply(plan)["statements"] == planned != []
    child = "'core.events_p20260315'::regclass"
    assert db.list(f"SELECT count(*) FROM pg_index WHERE indrelid = {child}") == [3]
    compressed = (
        f"SELECT attname FROM pg_attribute WHERE attrelid = {child} AND attcompression = 'l'"
    )
    assert sorted(db.list(compressed)) == ["c5", "c6", "c9"]
    before = db.catalogue()
    report = db.apply(plan)
    assert (
        report["statements"] == report["partitions_created"] == report["partitions_removed"] == []
    )
    later = db.apply(plan, "--dry-run", now=NOW + 4 * DAY)
    assert later["partitions_removed"] == ["core.events_p20260315"]
    assert db.catalogue() == before


def test_racing_applies_do_the_work_once(db):
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(db.apply, [make_plan()] * 3, ["--lock-timeout=1m"] * 3))
    assert sorted(len(report["partitions_created"]) for report in reports) == [0, 0, 8]


def test_drift_is_reported_and_the_table_untouched(db):
    plan = every_type(make_plan(granularity="month"))
    db.apply(plan)
    for partition in (
        None,
        "none",
        {"field": "c7"},
        {"granularity": "day"},
        {"timezone": "Asia/Tokyo"},
    ):
        assert "partitioned" in db.refuses("partition_spec_drift", {**plan, "partition": partition})
    assert "'at' is timestamptz, not date" in db.refuses("schema_mismatch", make_plan("date"))
    assert "primary key" in db.refuses("schema_mismatch", {**plan, "primary_key": ["id"]})
    wider = {**plan, "columns": [*plan["columns"], {"name": "new", "type": "int"}]}
    assert "no column 'new'" in db.refuses("schema_mismatch", wider)
    assert "zstd" in db.refuses("unsupported", {**plan, "compression": "zstd"}, "--strict")
    assert db.apply(make_plan())["statements"] == []


def test_a_plan_without_retention_removes_no_rows(db):
    db.apply(make_plan(retention={"keep": 0}))
    db.insert({1: NOW})
    assert "retain_proc_name" not in db.apply(make_plan(), now=NOW + DAY)["maintenance"]
    assert db.ids() == [1]
    assert db.list("SELECT 1 FROM pg_proc WHERE proname LIKE '%partition_retain'") == []


def test_hand_made_partitions_are_adopted_by_their_bounds(db):
    db.execute("""
        CREATE SCHEMA core;
        CREATE TABLE core.events (id bigint, at date,
            twice bigint GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY RANGE (at);
        CREATE INDEX mine ON core.events (id, at);
        CREATE TABLE core.ancient PARTITION OF core.events
            FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
        CREATE TABLE core.wide PARTITION OF core.events
            FOR VALUES FROM ('2020-01-01') TO ('2026-03-17');
        CREATE TABLE core.events_p2026w12 PARTITION OF core.events
            FOR VALUES FROM ('2026-03-19') TO ('2026-03-20');
        CREATE TABLE core.rest PARTITION OF core.events DEFAULT""")
    db.insert({1: "2019-01-01", 2: "2020-06-01", 3: "2026-03-18", 4: "2026-03-22", 5: None})
    partition = {
        "field": "at",
        "granularity": "week",
        "retention": {"keep": 4, "action": "archive"},
    }
    report = db.apply({"table": "core.events", "partition": partition, "lookup": ["id"]})
    assert not any("INDEX" in statement for statement in report["statements"])
    assert report["partitions_removed"] == ["core.ancient"]
    assert db.places() == {
        2: "core.wide",
        3: "core.events_p2026w12_2",
        4: "core.events_p2026w12_3",
        5: "core.rest",
    }
    assert db.list("SELECT twice FROM core.events_archive") == [2]
    assert_contiguous(db.spans())


def test_a_range_that_the_archive_has_already_is_copied_into_it(db):
    plan = make_plan(retention={"keep": 0, "action": "archive"})
    for key in (1, 2):
        db.apply(plan)
        db.insert({key: NOW})
        db.apply(plan, now=NOW + DAY)
    assert (db.ids(), db.ids("core.events_archive")) == ([], [1, 2])


def test_moving_strays_never_cascades_into_another_table(db):
    plan = make_plan(look_ahead=0, storage={"primary_key": ["id", "at"]})
    db.apply(plan)
    db.execute("""CREATE TABLE lines (id bigint, at timestamptz,
                  FOREIGN KEY (id, at) REFERENCES core.events ON DELETE CASCADE)""")
    for table in ("core.events", "lines"):
        db.insert({1: NOW + DAY}, table)
    assert "foreign key" in db.refuses("schema_mismatch", plan, now=NOW + DAY)
    assert db.ids() == db.ids("lines") == [1]


def test_an_unpartitioned_table_gets_a_migration_that_works(db):
    db.execute("""
        CREATE SCHEMA core;
        CREATE TABLE core.events (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            at timestamptz NOT NULL, note text DEFAULT 'kept');
        CREATE INDEX events_at_idx ON core.events (at);
        INSERT INTO core.events (at) VALUES ('2001-01-01Z'), ('2026-03-15Z')""")
    plan = make_plan(storage={"lookup": ["at"]})
    assert "migration" in db.refuses("partition_spec_drift", plan)
    words, text = db.arguments(plan)
    db.execute(db.esker.raw(*words, input=text).stdout)
    db.execute("INSERT INTO core.events (at) VALUES ('2026-03-16Z')")
    assert db.places() == {
        1: "core.events_default",
        2: "core.events_p20260315",
        3: "core.events_p20260316",
    }
    assert db.list("SELECT DISTINCT note FROM core.events") == ["kept"]
    assert db.apply(plan)["statements"] == []


def test_no_password_reaches_the_output(esker, postgres_server):
    good = postgres_server.uri()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        threading.Thread(target=lambda: mute.accept()[0].close(), daemon=True).start()
        closing = good.replace(str(postgres_server.port), str(mute.getsockname()[1]))
        for kind, words in [
            ("denied", ["-", "--to", good.replace(PASSWORD, "wrong-sesame")]),
            ("unavailable", ["-", "--to", closing]),
            ("usage", ["-", "--to", good.replace(PASSWORD, "%zz-sesame")]),
            ("usage", ["-", "--to", good + "?password=open&sesame"]),
            ("usage", ["-", good, "--to", good]),
            ("unsupported", [good, "--to", good]),
        ]:
            done = esker.raw("apply", *words, "--json", input=json.dumps(make_plan()))
            assert json.loads(done.stdout)["error_kind"] == kind, done.stdout
            assert "sesame" not in done.stdout + done.stderr
