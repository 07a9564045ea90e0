"""What the operations return: the objects that the program prints under --json."""

from typing import Any, NotRequired, TypedDict


class _Report(TypedDict):
    warnings: NotRequired[list[str]]


class _LayoutReport(_Report):
    table: str
    partition_spec: str
    sort_order: str


class _WarmCounts(TypedDict, total=False):
    warm_files: int
    warm_bytes: int
    warm_errors: int
    warm_skipped: int
    files_evicted: int


class ExportReport(_LayoutReport):
    format: str
    version: int | None
    rows: int
    files_added: int
    files_removed: int
    bytes_added: int
    already_committed: bool


class ScanReport(TypedDict):
    rows: int
    files_read: int
    row_groups_read: int
    bytes_read: int
    store_requests: int


class OptimizeReport(_LayoutReport, _WarmCounts):
    dry_run: bool
    partitions_rewritten: int
    partitions_skipped: int
    partitions_failed: int
    files_added: int
    files_removed: int
    bytes_added: int
    bytes_removed: int
    rows: int
    files_read: int
    partitions: list[dict[str, Any]]


class InspectReport(_LayoutReport):
    format: str
    format_version: str
    version: int | None
    rows: int | None
    files: int
    bytes: int
    optimize: dict[str, Any]
    columns: list[dict[str, Any]]
    lookups: list[dict[str, Any]]
    snapshots: list[dict[str, Any]]
    partitions: list[dict[str, Any]]


class RetainReport(_Report):
    table: str
    dry_run: bool
    action: str
    cutoff: str | None
    archive: str | None
    partitions_removed: int
    files_removed: int
    bytes_removed: int
    rows_archived: int
    partitions: list[dict[str, Any]]
    notes: list[str]


class MaintainReport(_Report):
    rounds: int
    partitions_removed: int
    partitions_rewritten: int
    partitions_skipped: int
    files_added: int
    files_removed: int
    files_deleted: int
    bytes_freed: int
    tables: list[dict[str, Any]]


class VacuumReport(_Report):
    dry_run: bool
    versions_expired: int
    files_removed: int
    orphans_removed: int
    bytes_removed: int
    notes: list[str]
    files: NotRequired[list[dict[str, Any]]]


class WarmReport(_Report, _WarmCounts):
    bytes_read: int
    store_requests: int


class SuggestReport(_Report):
    plan: dict[str, Any]
    yaml: str
    reasons: dict[str, str]
    rows: int
    columns: list[dict[str, Any]]


class DdlReport(_Report):
    statements: list[str]
    granularity: NotRequired[str]
    maintenance: NotRequired[dict[str, Any]]


class ApplyReport(_Report, total=False):
    # Of an Iceberg or Delta table:
    table: str
    dry_run: bool
    partition_spec: str
    sort_order: str
    changes: list[str]
    # Of PostgreSQL:
    statements: list[str]
    granularity: str
    maintenance: dict[str, Any]
    calls: list[str]
    partitions_created: list[str]
    partitions_removed: list[str]
