"""Plans and rows for the SQL tests, and the calendar worked out a second time."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

GRAINS = ["day", "week", "month", "quarter", "year"]
MONTHS = {"month": 1, "quarter": 3, "year": 12}
TICK = dt.timedelta(microseconds=1)

# Each breaks some dialect's quoting of names, strings, bodies, formats or comments.
AWKWARD = """a'b"c]d[e`f$$g$body$;h\\i%s --{time}ж漢"""

# Around a leap day, both changes of the clocks, and a year that ends in the next one's week 1.
CLOCKS = [
    dt.datetime.fromisoformat(text)
    for text in (
        "2024-02-29T22:59:59Z",
        "2024-02-29T23:00:00Z",
        "2024-03-31T22:00:00Z",
        "2024-10-28T00:30:00Z",
        "2024-12-30T12:00:00Z",
        "2024-12-31T23:00:00Z",
    )
]


def make_plan(kind="timestamptz", table="core.events", time="at", storage=None, **partition):
    return {
        "table": table,
        "columns": [{"name": "id", "type": "long"}, {"name": time, "type": kind}],
        "partition": {"field": time, **partition},
        **(storage or {}),
    }


def every_type(plan):
    kinds = ["boolean", "int", "float", "double", "decimal(20,4)", "string", "binary", "date"]
    kinds += ["timestamp", "json"]
    more = [{"name": f"c{i}", "type": kind} for i, kind in enumerate(kinds)]
    return {**plan, "columns": plan["columns"] + more}


def quoted(name, mark='"'):
    return mark + name.replace(mark, mark * 2) + mark


def ddl(esker, plan, dialect, now=None):
    at = ["--now", now.isoformat()] if now else []
    return esker("ddl", "-", "--dialect", dialect, *at, input=json.dumps(plan))


def granule(day, grain, offset=0):
    """The first day of the granule `offset` after the one that holds `day`."""
    if grain == "day":
        return day + dt.timedelta(offset)
    if grain == "week":
        return day + dt.timedelta(7 * offset - day.weekday())
    months = ((day.year * 12 + day.month - 1) // MONTHS[grain] + offset) * MONTHS[grain]
    return dt.date(months // 12, months % 12 + 1, 1)


class Calendar:
    """What a plan means, for a time column of any of the three types."""

    def __init__(self, plan, selected=None):
        partition = plan["partition"]
        self.asked = partition.get("granularity", "day")
        self.grain = selected or self.asked
        self.zone = ZoneInfo(partition.get("timezone", "UTC"))
        self.keep = partition.get("retention", {}).get("keep", 0)
        self.kind = plan["columns"][1]["type"]

    def today(self, now):
        return now.astimezone(self.zone).date()

    def day_of(self, value):
        if self.kind == "date":
            return value
        return self.today(value) if value.tzinfo else value.date()

    def start(self, day):
        if self.kind == "date":
            return day
        midnight = dt.datetime.combine(day, dt.time())
        if self.kind == "timestamp":
            return midnight
        return midnight.replace(tzinfo=self.zone).astimezone(dt.UTC)

    def boundary(self, now):
        """The first value that retention keeps."""
        return self.start(granule(granule(self.today(now), self.asked, -self.keep), self.grain))

    def rows(self, clocks):
        """By id: the values on both sides of each clock's boundary, and three strays."""
        step = dt.timedelta(1) if self.kind == "date" else TICK
        edges = {self.boundary(now) - before * step for now in clocks for before in (0, 1)}
        strays = [self.start(dt.date(year, 6, 15)) for year in (1969, 2099, 2200)]
        return dict(enumerate([*sorted(edges), *strays, None]))

    def expired(self, rows, now):
        return {key for key, value in rows.items() if value and value < self.boundary(now)}

    def groups(self, rows):
        """The ids that share a partition."""
        groups = {}
        for key, value in rows.items():
            groups.setdefault(value and granule(self.day_of(value), self.grain), []).append(key)
        return sorted(groups.values())
