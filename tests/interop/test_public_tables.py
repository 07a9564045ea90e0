"""Tables that other engines wrote scan to exactly their rows, or fail naming the damaged file."""

import json
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import FORMATS, assert_same_rows, read_duckdb, read_table

HAVE_A_TIME_OF_DAY = {"add_columns_with_defaults_in_struct", "bucket_partitioning"}
# PyIceberg reads those as empty lists.
HAVE_NULL_LISTS_OF_STRUCTS = {"parquet-all-types", "table-with-columnmapping-mode-name"}


@pytest.fixture(scope="module")
def tables(shared):
    listed = json.loads((shared / "tables" / "tables.json").read_text())
    return {table["name"]: table for table in listed}


def expected_rows(shared, table):
    return pq.read_table(shared / "tables" / table["expected"])


def check(esker, shared, table, place, output):
    esker("scan", place, "--output", output)
    expected = expected_rows(shared, table)
    actual = pa.ipc.open_file(output).read_all()
    if expected.num_rows > 10_000:
        assert_same_rows(actual, expected)
    else:
        assert actual.column_names == expected.column_names
        assert canonical(actual) == canonical(expected)
    assert esker("scan", place, "--count")["rows"] == table["rows"]


def canonical(rows):
    """Rows as text, with no cast that could hide a wrong type."""
    return sorted(re.sub(r"tzinfo=[^)]*\)", "UTC", repr(row)) for row in rows.to_pylist())


def test_every_table_scans_to_its_expected_rows(esker, shared, tables, tmp_path, subtests):
    assert len(tables) >= 41
    for name, table in tables.items():
        place = shared / "tables" / (table["metadata"] or table["path"])
        with subtests.test(name):
            check(esker, shared, table, place, tmp_path / f"{name}.arrow")


def test_a_checkpoint_stands_in_for_the_commits_before_it(
    esker, shared, tables, tmp_path, subtests
):
    checked = 0
    for name, table in tables.items():
        source = shared / "tables" / table["path"]
        checkpoints = [int(file.name[:20]) for file in source.glob("_delta_log/0*.checkpoint.*")]
        if not checkpoints:
            continue
        copy = shutil.copytree(source, tmp_path / name)
        for file in copy.glob("_delta_log/0*"):
            if int(file.name[:20]) < max(checkpoints):
                file.unlink()
        with subtests.test(name):
            check(esker, shared, table, copy, tmp_path / f"{name}.arrow")
        checked += 1
    assert checked >= 8


def test_every_delta_table_keeps_its_rows_through_optimize(
    esker, shared, tables, tmp_path, subtests
):
    checked = 0
    for name, table in tables.items():
        if table["metadata"]:
            continue
        copy = shutil.copytree(shared / "tables" / table["path"], tmp_path / name)
        with subtests.test(name):
            if name == "table_with_liquid_clustering":  # By a name that the protocol never adopted.
                assert "feature liquid" in esker.fails("unsupported", "optimize", copy, "--full")
                continue
            assert esker("optimize", copy, "--full")["files_removed"] > 0 or table["rows"] == 0
            esker("vacuum", copy, "--older-than", "0", "--force")
            check(esker, shared, table, copy, tmp_path / f"{name}.arrow")
            read = read_duckdb if name == "type-widening" else read_table  # delta-rs refuses it.
            assert_same_rows(read(copy), expected_rows(shared, table))
        checked += 1
    assert checked >= 23


@pytest.mark.parametrize("format", FORMATS)
def test_every_table_is_an_input(esker, shared, tables, tmp_path, subtests, format):
    for name, table in tables.items():
        source = shared / "tables" / (table["metadata"] or table["path"])
        command = ("export", source, "--to", tmp_path / name, "--format", format)
        with subtests.test(name):
            if format == "delta" and name in HAVE_A_TIME_OF_DAY:
                assert "(time)" in esker.fails("unsupported", *command)
                continue
            esker(*command)
            read = read_duckdb if name in HAVE_NULL_LISTS_OF_STRUCTS else read_table
            assert_same_rows(read(tmp_path / name), expected_rows(shared, table))


def test_row_lineage_is_inherited_or_stored(esker, shared, tables):
    place = shared / "tables" / tables["iceberg_v3_row_lineage"]["metadata"]
    printed = esker.raw("scan", place, "--columns", "i,_row_id,_last_updated_sequence_number")
    assert sorted(printed.stdout.splitlines()[1:]) == ["1,0,1", "2,1,2", "3,2,3"]


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0x10]) + content[middle + 1 :]


DAMAGE = {
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "cut": lambda content: content[:-3],
    "zeroed": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize(
    ("name", "pattern", "damages"),
    [
        ("iceberg_v3_deletion_vectors", "**/*.avro", DAMAGE.values()),
        ("iceberg_v3_deletion_vectors", "**/*.puffin", [DAMAGE["emptied"], DAMAGE["zeroed"]]),
        ("iceberg_v2_delete_equality_multi_eq_ids", "**/*.parq*", DAMAGE.values()),
        ("dv-partitioned-with-checkpoint", "_delta_log/*1[05].*", DAMAGE.values()),
        ("log-replay-dv-key-cases", "*.bin", [*DAMAGE.values(), flip]),
        ("log-replay-dv-key-cases", "*.parquet", DAMAGE.values()),
    ],
)
def test_damage_is_named_and_never_shortens_the_result(
    esker, shared, tables, tmp_path, name, pattern, damages
):
    table = tables[name]
    copy = shutil.copytree(shared / "tables" / table["path"], tmp_path / table["path"])
    place = tmp_path / (table["metadata"] or table["path"])
    intact = esker.raw("scan", place).stdout
    noticed = 0
    for file in sorted(copy.glob(pattern))[:6]:
        content = file.read_bytes()
        file.chmod(0o644)
        for damage in damages:
            file.write_bytes(damage(content))
            done = esker.raw("scan", place)
            if done.returncode == 0:  # The newest version does not need this file.
                assert sorted(done.stdout.splitlines()) == sorted(intact.splitlines()), file
            else:
                assert done.returncode == 1
                assert "(corrupt)" in done.stderr
                assert file.name in done.stderr
                noticed += 1
        file.write_bytes(content)
    assert noticed >= len(damages)
