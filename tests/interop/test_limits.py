"""Past each stated limit the program refuses by name, under a cap on memory and processor time."""

import json
import resource
import zlib

import pyarrow as pa
import pytest
from engines import FORMATS, metadata_file
from samples import events, save, snapshot_of

MIB = 2**20
DEEP = 100_000


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (4096 * MIB, 4096 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.fixture
def refusal(esker):
    return lambda *args: esker.fails("limit_exceeded", *args, "--threads", "2", preexec_fn=cap)


def make_table(esker, folder, table_format):
    table = folder / "t"
    esker("export", save(events(3), folder), "--to", table, "--format", table_format)
    return table


def nested_object(depth):
    return '{"a":' * depth + "1" + "}" * depth


def yaml_bomb():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x]"]
    return "\n".join(lines + [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 7}*a{n - 1}]" for n in range(1, 30)])


def endless_deflate():
    """Two gigabytes of spaces in two megabytes."""
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)) * 2048


TEXT_INPUT = {
    "wide.csv": (lambda: ",".join(f"c{n}" for n in range(20_001)) + "\n", "20000 columns"),
    "wide.jsonl": (lambda: json.dumps({f"c{n}": 1 for n in range(20_001)}), "20000 columns"),
    "deep.jsonl": (lambda: nested_object(DEEP), "64 levels"),
    "deep-lists.jsonl": (lambda: '{"a":' + "[" * DEEP + "]" * DEEP + "}", "64 levels"),
}


@pytest.mark.parametrize("name", TEXT_INPUT)
def test_text_input(refusal, tmp_path, name):
    make, words = TEXT_INPUT[name]
    (tmp_path / name).write_text(make())
    assert words in refusal("export", tmp_path / name, "--to", tmp_path / "t")
    assert not (tmp_path / "t").exists()


def test_input_at_the_limits_is_taken(esker, tmp_path):
    names = [f"c{n}" for n in range(20_000)]
    (tmp_path / "wide.csv").write_text(",".join(names) + "\n" + ",".join("1" for _ in names))
    (tmp_path / "deep.jsonl").write_text(nested_object(64))
    for name, table_format in (("wide.csv", "iceberg"), ("deep.jsonl", "delta")):
        table = tmp_path / table_format
        esker("export", tmp_path / name, "--to", table, "--format", table_format, preexec_fn=cap)
        esker("scan", table, "--output", tmp_path / f"out-{name}", preexec_fn=cap)
        assert (tmp_path / f"out-{name}").read_text().split() == (
            (tmp_path / name).read_text().split()
        )


def test_a_row_that_never_ends(refusal, tmp_path):
    with (tmp_path / "rows.csv").open("w") as file:
        file.write('a,b\n1,2\n3,"')
        file.truncate(50_000 * MIB)
    message = refusal("export", tmp_path / "rows.csv", "--to", tmp_path / "t")
    assert "line 3" in message and "256.0 MB" in message


def test_a_deep_parquet_column(refusal, tmp_path):
    kind = pa.int64()
    for _ in range(70):
        kind = pa.struct([("a", kind)])
    file = save(pa.table({"a": pa.nulls(1, kind)}), tmp_path, store_schema=False)
    assert "64 levels" in refusal("export", file, "--to", tmp_path / "t")


def test_too_many_partitions(refusal, tmp_path):
    days = pa.array(range(200_001), pa.int32()).cast(pa.date32())
    file = save(pa.table({"day": days, "n": days}), tmp_path)
    assert "200000 partitions" in refusal("export", file, "--to", tmp_path / "t", "--time", "day")
    assert not snapshot_of(tmp_path / "t")


PLANS = {
    "long": (lambda: "#" * (4 * MIB + 1), "4.0 MB"),
    "brackets": (lambda: "lookup: " + "[" * DEEP, "256 levels"),
    "dashes": (lambda: "- " * DEEP, "256 levels"),
    "json": (lambda: nested_object(DEEP), "256 levels"),
    "aliases": (yaml_bomb, "64.0 MB"),
}


@pytest.mark.parametrize("name", PLANS)
def test_plans(refusal, tmp_path, name):
    make, words = PLANS[name]
    (tmp_path / "plan.yaml").write_text(make())
    assert words in refusal("ddl", tmp_path / "plan.yaml", "--dialect", "duckdb")


def test_filters(esker, refusal, tmp_path):
    table = make_table(esker, tmp_path, "delta")
    assert "256" in refusal("scan", table, "--where", "(" * DEEP)
    # These are long but not deep.
    for where in ("not " * 30_000 + "id >= 0", " or ".join(f"id = {n}" for n in range(9000))):
        assert esker("scan", table, "--count", "--where", where, preexec_fn=cap)["rows"] == 3


@pytest.mark.parametrize("table_format", FORMATS)
def test_metadata(esker, refusal, tmp_path, table_format):
    table = make_table(esker, tmp_path, table_format)
    file = next(table.glob("_delta_log/*.json"), None) or metadata_file(table)
    file.write_text('{"metaData":' + nested_object(DEEP) + "}\n")
    message = refusal("scan", table)
    assert file.name in message and "256 levels" in message
    with file.open("w") as opened:
        opened.truncate(1024 * MIB + 1)
    message = refusal("scan", table)
    assert file.name in message and "1.0 GB" in message


def test_metadata_that_expands_without_end(esker, refusal, tmp_path):
    table = make_table(esker, tmp_path, "iceberg")
    metadata_file(table).write_bytes(b"\x1f\x8b\x08" + bytes(7) + endless_deflate())
    assert "expands past 1.0 GB" in refusal("scan", table)
