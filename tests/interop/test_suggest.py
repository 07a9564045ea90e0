"""Suggest finds the plan that a person would, and export accepts it."""

import datetime as dt
import random

import pyarrow as pa
import pytest
import yaml
from engines import FORMATS, assert_same_rows, read_table
from samples import START, save

NOW = ["--now", "2026-04-11"]


def chat(count=20_000, days=10, text_bytes=8):
    chance = random.Random(1)
    times = [START + dt.timedelta(days * i / count) for i in range(count)]
    return pa.table(
        {
            "updated_at": times,
            "closed_at": [time if i % 3 == 0 else None for i, time in enumerate(times)],
            "sent_at": times,
            "message_id": range(count),
            "role": [chance.choice(["agent", "customer"]) for _ in times],
            "amount": [chance.randrange(5000) for _ in times],
            "conversationId": [f"c{chance.randrange(2000)}" for _ in times],
            "text": ["some " + chance.randbytes(text_bytes).hex() for _ in times],
        }
    )


def suggest(esker, source, tmp_path, plan):
    (tmp_path / "given.yaml").write_text(yaml.safe_dump(plan))
    return esker("suggest", source, "--plan", tmp_path / "given.yaml", *NOW)


@pytest.mark.parametrize("format", FORMATS)
def test_the_printed_plan_has_reasons_and_can_be_exported(esker, tmp_path, format):
    rows = chat()
    source = save(rows, tmp_path)
    printed = esker.raw("suggest", source, *NOW).stdout
    assert yaml.safe_load(printed) == {
        "partition": {
            "strategy": "range_by_time_dimension",
            "field": "sent_at",
            "granularity": "quarter",
            "window": {"history_days": 10},
        },
        "index": {"kind": "cluster_by", "columns": ["conversationId", "sent_at"]},
        "lookup": ["conversationId", "message_id"],
    }
    lines = [line.strip() for line in printed.splitlines()]
    for key in ("field:", "granularity:", "window:", "index:", "lookup:"):
        place = next(i for i, line in enumerate(lines) if line.startswith(key))
        assert lines[place - 1].startswith("# ")

    (tmp_path / "plan.yaml").write_text(printed)
    table = tmp_path / "t"
    esker("export", source, "--to", table, "--format", format, "--plan", tmp_path / "plan.yaml")
    assert_same_rows(read_table(table).select(rows.column_names), rows)
    assert (
        esker("suggest", table, *NOW)["plan"]["partition"] == yaml.safe_load(printed)["partition"]
    )


def test_the_profile_is_close_to_the_truth(esker, tmp_path):
    rows = chat()
    report = esker("suggest", save(rows, tmp_path, row_group_size=3000))
    assert report["rows"] == rows.num_rows
    assert [column["name"] for column in report["columns"]] == rows.column_names
    for column in report["columns"]:
        values = rows[column["name"]]
        assert column["nulls"] == values.null_count
        assert column["distinct"] == pytest.approx(len(values.drop_null().unique()), rel=0.05)
    assert (report["columns"][2]["first_day"], report["columns"][2]["last_day"]) == (
        "2026-04-01",
        "2026-04-10",
    )


def test_the_grain_follows_the_bytes_and_the_budget(esker, tmp_path):
    source = save(chat(5000, days=1, text_bytes=1000), tmp_path)
    assert esker("suggest", source, *NOW)["plan"]["partition"]["granularity"] == "day"
    late = esker("suggest", source, "--now", "2033-01-01")
    assert late["plan"]["partition"]["granularity"] == "week"
    assert "partition_budget" in late["reasons"]["granularity"]


def test_given_values_win(esker, tmp_path):
    source = save(chat(), tmp_path)
    partition = {"field": "updated_at", "granularity": "day", "window": {"history_days": 400}}
    given = {"table": "chat.messages", "partition": partition, "lookup": ["role"]}
    plan = suggest(esker, source, tmp_path, given)["plan"]
    assert plan["partition"].items() >= partition.items()
    assert (plan["table"], plan["lookup"]) == ("chat.messages", ["role"])
    assert plan["index"]["columns"] == ["role", "updated_at"]

    # Thirty days must not become thirty quarters.
    plan = suggest(esker, source, tmp_path, {"partition": {"retention": {"keep": 30}}})["plan"]
    assert plan["partition"]["retention"] == {"keep": 30, "unit": "day"}
    assert "sent_at" in esker.fails("invalid_plan", "suggest", source, "--sort", "send_at")


def test_text_with_placeholder_dates_or_no_time_at_all(esker, tmp_path):
    source = tmp_path / "in.csv"
    days = ["1970-01-01", "2026-04-01", "2026-04-02", "2026-04-21", "9999-12-31"]
    source.write_text('"day\nlookup: [x]"\n' + "\n".join(days))
    report = esker("suggest", source, *NOW)
    assert report["plan"]["partition"]["window"] == {"history_days": 10, "forecast_days": 10}
    assert "2 rows" in report["reasons"]["window"]
    assert yaml.safe_load(report["yaml"]) == report["plan"]

    source.write_text("n\n1775000000\n")
    assert esker("suggest", source)["plan"]["partition"] == {"strategy": "none"}
    report = esker("suggest", source, "--time", "n", "--epoch-unit", "s")
    assert report["columns"][0]["first_day"] == "2026-03-31"
    source.write_text("n\n")
    assert "no rows" in esker.fails("invalid_input", "suggest", source)


def test_thousands_of_tiny_files_draw_a_warning(esker, tmp_path):
    source = save(chat(1100, days=1100), tmp_path)
    assert "warnings" not in esker("suggest", source)
    layout = ["--time", "sent_at", "--grain", "day"]
    for command in (["suggest"], ["export", "--to", tmp_path / "t"]):
        done = esker.raw(*command, source, *layout)
        assert done.returncode == 0 and "1100 tiny files" in done.stderr
