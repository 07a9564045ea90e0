"""Tables and inputs on MinIO, directly and through a proxy that spoils requests."""

import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from engines import FORMATS, assert_same_rows
from remote_tables import BY_DAY, data_keys, events, is_data, read_s3, saved, scanned
from servers import SECRET_KEY, Proxy, Reply

VACUUM_NOW = ("--older-than", "0", "--orphan-age", "0", "--force")
IMPATIENT = {"AWS_MAX_ATTEMPTS": "2"}


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def proxy(s3):
    with Proxy(s3.url) as proxy:
        yield proxy


@pytest.fixture
def export(esker, s3, bucket, tmp_path):
    """Exports rows to the table `t`. With `fails`, returns the message of that kind of error."""

    def run(rows, format, *flags, through=None, env=None, fails=None):
        args = ("export", saved(rows, tmp_path), "--to", f"s3://{bucket}/t", "--format", format)
        env = {**s3.env(through), **(env or {})}
        if fails:
            return esker.fails(fails, *args, *flags, env=env)
        return esker(*args, *flags, env=env)

    return run


def is_commit(request):
    return (
        request.method == "PUT" and "if-none-match" in request.headers and ".json" in request.path
    )


def s3_error(status, code, **headers):
    return Reply(
        status, f"<Error><Code>{code}</Code><Message>no</Message></Error>".encode(), headers
    )


def incompressible(count):
    noise = random.Random(1)
    kinds = [noise.randbytes(5000).hex() for _ in range(count)]
    return events(0, count, days=1).set_column(2, "kind", pa.array(kinds))


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_lives_on_s3_as_in_a_folder(esker, s3, bucket, tmp_path, format):
    kinds = ["a b", "a/b", "..", "100%", "a%2Fb", "a+b", "x#y", "é", "a&b<c>", "a?b=c", None]
    batches = [events(first, 44, days=2) for first in (0, 44)]
    batches = [rows.set_column(2, "kind", pa.array(kinds * 4)) for rows in batches]
    plan = tmp_path / "plan.json"
    plan.write_text(json.dumps({"partition": {"field": "at", "also_by": ["kind"]}}))
    name = "a b+c/100%25 é&#"

    def life(table):
        steps = [
            ("export", saved(rows, tmp_path), "--to", table, "--format", format, "--plan", plan)
            for rows in batches
        ]
        steps += [("optimize", table), ("optimize", table), ("scan", table, "--count")]
        reports = [esker(*step, env=s3.env()) for step in steps]
        esker("vacuum", table, *VACUUM_NOW, env=s3.env())
        assert_same_rows(scanned(esker, tmp_path, table, env=s3.env()), pa.concat_tables(batches))
        keys = ("rows", "files_added", "files_removed", "partition_spec")
        return [[report.get(key) for key in keys] for report in reports]

    assert life(f"s3://{bucket}/t") == life(f"s3://{bucket}/{name}") == life(tmp_path / "t")
    assert_same_rows(read_s3(s3, bucket), pa.concat_tables(batches))
    assert len(data_keys(s3, bucket)) == 2 * 22


@pytest.mark.parametrize("format", FORMATS)
def test_listings_and_deletes_go_past_a_thousand_objects(esker, s3, bucket, export, format):
    table = f"s3://{bucket}/t"
    export(events(0, 1050, days=1050), format, *BY_DAY)
    assert len(data_keys(s3, bucket)) == 1050
    esker("vacuum", table, *VACUUM_NOW, env=s3.env())
    assert esker("scan", table, "--where", "id >= 0", "--count", env=s3.env())["rows"] == 1050

    export(events(2000, 3), format, "--replace-where", "id >= 0")
    folder = data_keys(s3, bucket)[-1].rpartition("/")[0]
    s3.client.put_object(Bucket=bucket, Key=f"{folder}/zzz-orphan.parquet", Body=b"x")
    esker("vacuum", table, *VACUUM_NOW, env=s3.env())
    assert len(data_keys(s3, bucket)) == 3
    assert_same_rows(read_s3(s3, bucket), events(2000, 3))


@pytest.mark.parametrize("format", FORMATS)
def test_eight_racing_writers_lose_and_double_nothing(s3, bucket, export, format):
    def write(writer):
        for turn in range(2):
            export(events(100 * writer + 10 * turn, 10), format, *BY_DAY)

    with ThreadPoolExecutor(8) as writers:
        list(writers.map(write, range(8)))
    expected = pa.concat_tables(events(100 * writer, 20) for writer in range(8))
    assert_same_rows(read_s3(s3, bucket), expected)


def test_inputs_are_read_from_s3_and_never_from_the_cache(esker, s3, bucket, tmp_path):
    table, cache = tmp_path / "t", ("--cache", tmp_path / "cache")
    key = "in/0f8fad5b-d9cb-469f-a165-70867728950e.csv"
    for number in (1, 2):
        text = f"id,at,kind\n{number},2026-03-01T00:00:00Z,x\n"
        s3.client.put_object(Bucket=bucket, Key=key, Body=text.encode())
        esker("export", f"s3://{bucket}/{key}", "--to", table, *cache, env=s3.env())
    s3.client.put_object(Bucket=bucket, Key="more/", Body=b"")
    for first in (3, 4):
        s3.client.upload_file(saved(events(first, 1), tmp_path), bucket, f"more/{first}.parquet")
    esker("export", f"s3://{bucket}/more/", "--to", table, env=s3.env())
    assert sorted(scanned(esker, tmp_path, table)["id"].to_pylist()) == [1, 2, 3, 4]


def test_a_large_file_goes_up_in_parts_despite_lost_replies(
    esker, s3, bucket, export, proxy, tmp_path
):
    lost = set()

    def lose_each_reply_once(request):
        reply = proxy.forward(request)
        if "uploadId" in request.query and request.target not in lost:
            return lost.add(request.target)
        return reply

    proxy.handle = lose_each_reply_once
    rows = incompressible(4000)
    export(rows, "iceberg", through=proxy)
    assert len(lost) == 4  # Three parts, and the request that joins them.
    assert_same_rows(read_s3(s3, bucket), rows)
    assert_same_rows(scanned(esker, tmp_path, f"s3://{bucket}/t", env=s3.env()), rows)


def test_a_failed_upload_is_aborted(s3, bucket, export, proxy):
    def refuse_the_second_part(request):
        if request.query.get("partNumber") == "2":
            return s3_error(500, "InternalError")
        return proxy.forward(request)

    proxy.handle = refuse_the_second_part
    export(incompressible(4000), "iceberg", through=proxy, env=IMPATIENT, fails="unavailable")
    started = next(request for request in proxy.requests if "uploads" in request.query)
    key = started.path.removeprefix(f"/{bucket}/")
    assert "Uploads" not in s3.client.list_multipart_uploads(Bucket=bucket, Prefix=key)
    assert s3.keys(bucket) == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_store_that_ignores_if_none_match_is_refused(esker, s3, bucket, export, proxy, format):
    def overwrite(request):
        if request.headers.get("if-none-match") != "*":
            return proxy.forward(request)
        key = request.path.removeprefix(f"/{bucket}/")
        s3.client.put_object(Bucket=bucket, Key=key, Body=request.body)
        return Reply(200, headers={"etag": '"1"'})

    export(events(0, 10), format)
    before = s3.keys(bucket)
    proxy.handle = overwrite
    assert "If-None-Match" in export(events(10, 10), format, through=proxy, fails="unsupported")
    assert data_keys(s3, bucket) == list(filter(is_data, before))
    assert esker("scan", f"s3://{bucket}/t", "--count", env=s3.env(proxy))["rows"] == 10


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("answer", [s3_error(503, "SlowDown"), None], ids=["503", "hang-up"])
def test_a_commit_whose_reply_is_lost_lands_once(s3, bucket, export, proxy, format, answer):
    statuses = []

    def apply_then_fail(request):
        reply = proxy.forward(request)
        if not is_commit(request):
            return reply
        statuses.append(reply.status)
        return answer if len(statuses) == 1 else reply

    export(events(0, 10), format, *BY_DAY)
    proxy.handle = apply_then_fail
    export(events(10, 10), format, through=proxy)
    assert statuses == [200, 412]
    assert all(r.path.endswith(".tmp") for r in proxy.requests if r.method == "DELETE")
    assert not any("delete" in request.query for request in proxy.requests)
    assert_same_rows(read_s3(s3, bucket), events(0, 20))


@pytest.mark.parametrize("format", FORMATS)
def test_an_outage_that_hides_a_commit_deletes_nothing(s3, bucket, export, proxy, format):
    down = threading.Event()

    def apply_then_go_down(request):
        if down.is_set():
            return s3_error(403, "AccessDenied")
        reply = proxy.forward(request)
        return down.set() if is_commit(request) else reply

    export(events(0, 10), format, *BY_DAY)
    proxy.handle = apply_then_go_down
    export(events(10, 10), format, "--batch-id", "b", through=proxy, fails="commit_unknown")
    assert_same_rows(read_s3(s3, bucket), events(0, 20))
    assert export(events(10, 10), format, "--batch-id", "b")["already_committed"]


@pytest.mark.parametrize("format", FORMATS)
def test_no_row_is_lost_or_doubled_on_a_bad_network(
    esker, s3, bucket, export, proxy, tmp_path, format
):
    dice = random.Random(7)
    faults = ["drop", "refuse", "lose", "fail", "cut", "delay"]
    met = set()

    def spoil(request):
        fault = dice.choice(faults) if dice.random() < 0.2 else None
        met.add(fault)
        if fault in ("drop", "refuse"):
            return None if fault == "drop" else s3_error(503, "SlowDown")
        if fault == "delay":
            time.sleep(0.05)
        reply = proxy.forward(request)
        reply.cut_short = fault == "cut"
        return {"lose": None, "fail": s3_error(500, "InternalError")}.get(fault, reply)

    table, env = f"s3://{bucket}/t", s3.env(proxy)
    proxy.handle = spoil
    with ThreadPoolExecutor(4) as writers:
        batches = [events(first, 50) for first in range(0, 200, 50)]
        list(writers.map(lambda rows: export(rows, format, *BY_DAY, through=proxy), batches))
    assert esker("optimize", table, env=env)["files_added"] == 3
    esker("vacuum", table, *VACUUM_NOW, env=env)
    assert_same_rows(scanned(esker, tmp_path, table, env=env), events(0, 200))
    assert_same_rows(read_s3(s3, bucket), events(0, 200))
    assert len(data_keys(s3, bucket)) == 3
    assert met >= set(faults)


def test_a_key_that_cannot_be_deleted_is_named(esker, s3, bucket, export, proxy):
    def refuse_one_key(request):
        keys = re.findall(rb"<Key>([^<]*\.parquet)</Key>", request.body)
        if "delete" not in request.query or not keys:
            return proxy.forward(request)
        for key in keys[1:]:
            s3.client.delete_object(Bucket=bucket, Key=key.decode())
        error = b"<Error><Key>%s</Key><Code>AccessDenied</Code></Error>" % keys[0]
        return Reply(200, b"<DeleteResult>%s</DeleteResult>" % error)

    export(events(0, 9), "iceberg", *BY_DAY)
    old = set(data_keys(s3, bucket))
    export(events(9, 9), "iceberg", "--replace-where", "id >= 0")
    proxy.handle = refuse_one_key
    message = esker.fails("denied", "vacuum", f"s3://{bucket}/t", *VACUUM_NOW, env=s3.env(proxy))
    (left,) = old.intersection(data_keys(s3, bucket))
    assert left in message


def test_a_bucket_is_followed_to_its_region(esker, s3, bucket, export, proxy):
    def only_in_one_region(request):
        if "/eu-north-1/" in request.headers["authorization"]:
            return proxy.forward(request)
        return s3_error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-north-1"})

    export(events(0, 10), "iceberg")
    proxy.handle = only_in_one_region
    assert esker("scan", f"s3://{bucket}/t", "--count", env=s3.env(proxy))["rows"] == 10


def test_failures_name_their_cause_and_no_secret(esker, s3, bucket, export, proxy, tmp_path):
    table = f"s3://{bucket}/t"
    export(events(0, 10), "iceberg")
    scan = ("scan", table, "--output", tmp_path / "out.csv")
    wrong = {**s3.env(), "AWS_SECRET_ACCESS_KEY": SECRET_KEY + "x"}
    message = esker.fails("denied", *scan, env=wrong)
    assert table in message and SECRET_KEY not in message
    assert "NoSuchBucket" in esker.fails("not_found", "scan", "s3://absent/t", env=s3.env())

    proxy.handle = lambda request: None if is_data(request.path) else proxy.forward(request)
    (key,) = data_keys(s3, bucket)
    assert key in esker.fails("unavailable", *scan, env={**s3.env(proxy), **IMPATIENT})
    s3.client.put_object(Bucket=bucket, Key=key, Body=b"PAR1 cut short")
    assert key in esker.fails("corrupt", *scan, env=s3.env())


def test_keys_come_from_a_profile(esker, s3, bucket, export, tmp_path):
    export(events(0, 10), "iceberg")
    given = s3.env()
    (tmp_path / "credentials").write_text(
        f"[lake]\naws_access_key_id = {given['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {SECRET_KEY}\n"
    )
    env = {
        "AWS_ACCESS_KEY_ID": "",
        "AWS_ENDPOINT_URL_S3": s3.url,
        "AWS_PROFILE": "lake",
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
    }
    assert esker("scan", f"s3://{bucket}/t", "--count", env=env)["rows"] == 10
