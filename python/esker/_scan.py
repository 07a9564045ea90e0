import json
import os
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Unpack, cast

from esker import _native
from esker._options import Location, Settings, as_options, as_text
from esker._reports import ScanReport

if TYPE_CHECKING:
    import pyarrow


class _Loaded:
    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule


class Scan:
    """The matching rows of one version of a table, as an Arrow stream that can be read again."""

    __module__ = "esker"

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_schema__(self) -> object:
        return self._rows.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.export_stream()

    def to_arrow(self) -> "pyarrow.Table":
        """All the rows. Unlike a stream's consumer, it raises `Error` when a read fails."""
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(_Loaded(self._rows.read_all())).read_all()

    def count(self) -> int:
        """The number of rows, from metadata wherever that proves it."""
        return self._rows.count()

    def write(self, path: Location) -> None:
        """Writes a .parquet, .csv, .tsv, .jsonl or .arrow file."""
        self._rows.write_file(os.fspath(path))

    @property
    def report(self) -> ScanReport:
        """The rows, files and row groups of the latest read; the bytes and requests of all."""
        return cast(ScanReport, json.loads(self._rows.report()))


def scan(
    table: Location,
    *,
    where: str | None = None,
    columns: Sequence[str] | None = None,
    at: int | date | str | None = None,
    **settings: Unpack[Settings],
) -> Scan:
    """Picks the files that may hold rows matching the SQL condition `where`. Reads none yet."""
    names = [columns] if isinstance(columns, str) else list(columns or ())
    version = "" if at is None else as_text(at)
    return Scan(_native.Rows(os.fspath(table), where or "", names, version, as_options(settings)))
