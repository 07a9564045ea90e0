"""Tables that other engines wrote scan to exactly their rows, or fail naming the damaged file."""

import json
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import assert_same_rows


@pytest.fixture(scope="module")
def tables(shared):
    listed = json.loads((shared / "tables" / "tables.json").read_text())
    return {table["name"]: table for table in listed}


def check(esker, shared, table, place, output):
    try:
        esker("scan", place, "--output", output)
        expected = pq.read_table(shared / "tables" / table["expected"])
        actual = pa.ipc.open_file(output).read_all()
        if expected.num_rows > 10_000:
            assert_same_rows(actual, expected)
        else:
            assert actual.column_names == expected.column_names
            assert canonical(actual) == canonical(expected)
        assert esker("scan", place, "--count")["rows"] == table["rows"]
    except AssertionError as failure:
        failure.add_note(f"in the table {table['name']}")
        raise


def canonical(rows):
    """Rows as text, with no cast that could hide a wrong type."""
    return sorted(re.sub(r"tzinfo=[^)]*\)", "UTC", repr(row)) for row in rows.to_pylist())


def test_every_table_scans_to_its_expected_rows(esker, shared, tables, tmp_path):
    assert len(tables) >= 41
    for name, table in tables.items():
        place = shared / "tables" / (table["metadata"] or table["path"])
        check(esker, shared, table, place, tmp_path / f"{name}.arrow")


def test_a_checkpoint_stands_in_for_the_commits_before_it(esker, shared, tables, tmp_path):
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
        check(esker, shared, table, copy, tmp_path / f"{name}.arrow")
        checked += 1
    assert checked >= 8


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
