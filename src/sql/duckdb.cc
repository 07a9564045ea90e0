#include "sql/common.h"

namespace esker::sql {
namespace {

constexpr TypeNames kTypes = {"BOOLEAN", "INTEGER",   "BIGINT",      "FLOAT",
                              "DOUBLE",  "DECIMAL",   "VARCHAR",     "BLOB",
                              "DATE",    "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR"};

void WarnAboutStorage(const TableModel& table, SqlScript& script) {
  if (table.key) {
    Warn(table, script, "partitions",
         std::format("insert rows in order of '{}', so that scans skip row groups",
                     table.key->column.name));
  }
  if (table.compression == CompressionKind::kZstd) {
    WarnCompression(table, script,
                    "asked for it on text columns only, with no level, which takes effect in "
                    "databases of storage version 1.2 or later");
  } else if (table.compression && table.compression != CompressionKind::kNone &&
             table.compression != CompressionKind::kColumnstore) {
    WarnCompression(table, script, "it chooses its own columnar compression");
  }
  if (table.orders()) {
    WarnIndex(table, script, "insert rows with ORDER BY " + OrderList(table.index_columns));
  } else if (table.index == IndexKind::kNonClusteredColumnstore) {
    WarnIndex(table, script, "the table itself is columnar");
  }
}

std::string CreateTable(const TableModel& table, const std::string& name, const Columns& key) {
  const auto line = [&](const Column& column) {
    std::string text = TypeSql(kTypes, column.type) + NotNull(column);
    if (table.compression == CompressionKind::kNone) text += " USING COMPRESSION uncompressed";
    if (table.compression == CompressionKind::kZstd && column.is_text()) {
      text += " USING COMPRESSION zstd";
    }
    return text;
  };
  return Fill(
      "CREATE TABLE IF NOT EXISTS {name} (\n    {columns}\n);",
      {{"name", name}, {"columns", ColumnLines(table.columns, line, PrimaryKeyClause(key))}});
}

void AddRetention(const TableModel& table, SqlScript& script) {
  const TimeKey& key = *table.key;
  const std::string now = table.time.fixed
                              ? std::format("TIMESTAMPTZ '{}+00'", InstantText(table.time.now_ms))
                              : "now()";
  const std::string today =
      std::format("({} AT TIME ZONE {})::date", now, SingleQuoted(key.zone.name()));
  const Values values = {
      {"table", table.Table()},
      {"archive", table.Archive()},
      {"expired", key.column.sql + " < getvariable('esker_boundary')"},
      {"boundary",
       StandardDayStart(key, kStandardDates.Boundary(key, kStandardDates.Cutoff(key, today)))}};
  const auto add = [&](std::string_view pattern, std::string comment = "") {
    script.statements.push_back({Fill(pattern, values), std::move(comment), true});
  };
  add("SET VARIABLE esker_boundary = {boundary};", DescribeRetention(key));
  if (key.archives()) {
    add("BEGIN TRANSACTION;");
    add(R"sql(
SET VARIABLE esker_archived =
    (SELECT count(*) FROM {archive}) + (SELECT count(*) FROM {table} WHERE {expired});
)sql");
    add("INSERT INTO {archive} BY NAME\nSELECT * FROM {table} WHERE {expired};");
    add(R"sql(
DELETE FROM {table}
WHERE {expired}
    AND (SELECT count(*) FROM {archive}) = getvariable('esker_archived');
)sql",
        "The shell runs on after an error, so delete only if the copy took place.");
    add("COMMIT;");
  } else {
    add("DELETE FROM {table} WHERE {expired};");
  }
  script.schedule = {.comment =
                         "To schedule the upkeep, run this script daily. With cron:\n"
                         "15 0 * * *  duckdb -bail DATABASE < SCRIPT"};
}

Result<void> Render(const TableModel& table, SqlScript& script) {
  WarnAboutStorage(table, script);
  auto& out = script.statements;
  if (!table.name.schema.empty()) {
    out.push_back({std::format("CREATE SCHEMA IF NOT EXISTS {};", table.Schema())});
  }
  out.push_back({CreateTable(table, table.Table(), table.primary_key)});
  for (const Column& column : table.lookup) {
    out.push_back({std::format("CREATE INDEX IF NOT EXISTS {} ON {} ({});",
                               DoubleQuoted(table.IndexOn({column})), table.Table(), column.sql)});
  }
  if (table.key && table.key->archives()) out.push_back({CreateTable(table, table.Archive(), {})});
  if (table.key && table.key->retains()) AddRetention(table, script);
  return {};
}

}  // namespace

const Dialect kDuckDb = {.name = "duckdb",
                         .title = "DuckDB",
                         .quote = DoubleQuoted,
                         .columns_ignore_case = true,
                         .takes_catalog = true,
                         .render = Render};

}  // namespace esker::sql
