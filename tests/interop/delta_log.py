"""Reads and edits a Delta log, for features that no engine in the tests can switch on."""

import json

import pyarrow as pa
from deltalake import DeltaTable


def entry(table, version):
    return table / "_delta_log" / f"{version:020}.json"


def versions(table):
    return sorted(int(file.stem) for file in table.glob("_delta_log/" + "[0-9]" * 20 + ".json"))


def actions(table, kind, version=None):
    """The actions of one kind in one commit, or in all of them, oldest first."""
    chosen = versions(table) if version is None else [version]
    lines = [line for each in chosen for line in entry(table, each).read_bytes().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(table, *lines):
    text = "".join(json.dumps(line) + "\n" for line in lines)
    entry(table, versions(table)[-1] + 1).write_text(text)


def alter(table, writer=(), reader=(), properties=None, columns=None):
    """Lists these features, and adds properties and, by column name, field metadata."""
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [*writer, *reader]}
    if reader:
        protocol |= {"minReaderVersion": 3, "readerFeatures": reader}
    metadata = actions(table, "metaData")[-1]
    metadata["configuration"] |= properties or {}
    schema = json.loads(metadata["schemaString"])
    for field in schema["fields"]:
        field["metadata"] |= (columns or {}).get(field["name"], {})
    metadata["schemaString"] = json.dumps(schema)
    commit(table, {"protocol": protocol}, {"metaData": metadata})


def forget_commits_before_the_checkpoint(table):
    """Gives the checkpoint's version."""
    version = json.loads((table / "_delta_log" / "_last_checkpoint").read_text())["version"]
    for file in table.glob("_delta_log/0*"):
        if int(file.name[:20]) < version:
            file.unlink()
    return version


def file_statistics(table):
    """One dictionary for each live file, as delta-rs reads it."""
    return pa.table(DeltaTable(table).get_add_actions(flatten=True)).to_pylist()
