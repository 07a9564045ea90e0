#include "sql/common.h"

namespace esker::sql {
namespace {

constexpr TypeNames kTypes = {"BOOLEAN",         "INT",     "BIGINT", "FLOAT", "DOUBLE",
                              "NUMBER",          "VARCHAR", "BINARY", "DATE",  "TIMESTAMP_NTZ(6)",
                              "TIMESTAMP_TZ(6)", "VARCHAR"};

constexpr DateSql kDates = {
    .start =
        [](const std::string& date, Grain grain) {
          // DATE_TRUNC's weeks follow the session's WEEK_START.
          if (grain == Grain::kWeek)
            return std::format("DATEADD(day, 1 - DAYOFWEEKISO({0}), {0})", date);
          return std::format("DATE_TRUNC({}, {})", GrainName(grain), date);
        },
    .add =
        [](const std::string& date, Grain unit, int64_t count) {
          return std::format("DATEADD({}, {}, {})", GrainName(unit), count, date);
        },
};

/// A procedure's body, between `$$` unless a name in it would end that early.
std::string Body(const std::string& text) {
  if (!text.contains("$$")) return "$$\n" + text + "\n$$";
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '\\' ? 2 : 1, letter);
  return SingleQuoted("\n" + escaped + "\n");
}

std::string DayIn(const TimeKey& key, const std::string& instant) {
  return std::format("TO_DATE(CONVERT_TIMEZONE({}, {}))", SingleQuoted(key.zone.name()), instant);
}

std::string LocalDay(const TimeKey& key) {
  if (key.is_instant()) return DayIn(key, key.column.sql);
  return key.is_date() ? key.column.sql : std::format("TO_DATE({})", key.column.sql);
}

std::string ClusterClause(const TableModel& table, SqlScript& script) {
  std::string granule;
  if (table.key) {
    Warn(table, script, "partitions", std::format("clustering by {}", GrainName(table.key->grain)));
    granule = kDates.Start(LocalDay(*table.key), table.key->grain);
  }
  if (table.index == IndexKind::kZOrder) WarnIndex(table, script, "clustering by its columns");
  Columns columns;
  if (table.orders()) {
    WarnDirections(table, script);
    columns = table.index_columns;
    std::erase_if(columns, [&](const Column& column) { return column.sql == granule; });
  }
  const std::string keys = JoinPresent({granule, NameList(columns)}, ", ");
  return keys.empty() ? "" : "\nCLUSTER BY (" + keys + ")";
}

std::string CreateTable(const TableModel& table, const std::string& name, const Columns& key) {
  const auto line = [](const Column& column) {
    return TypeSql(kTypes, column.type) + NotNull(column);
  };
  return Fill(
      "CREATE TABLE IF NOT EXISTS {name} (\n    {columns}\n)",
      {{"name", name}, {"columns", ColumnLines(table.columns, line, PrimaryKeyClause(key))}});
}

constexpr std::string_view kDrop = R"sql(
DECLARE
    today DATE DEFAULT {today};
    boundary DATE DEFAULT {boundary};
BEGIN
    DELETE FROM {table} WHERE {day} < :boundary;
    RETURN SQLROWCOUNT;
END;
)sql";

constexpr std::string_view kArchive = R"sql(
DECLARE
    today DATE DEFAULT {today};
    boundary DATE DEFAULT {boundary};
    copied INTEGER DEFAULT 0;
    raced EXCEPTION (-20001, 'Expired rows changed while they were archived; run this again.');
BEGIN
    BEGIN TRANSACTION;
    INSERT INTO {archive} SELECT * FROM {table} WHERE {day} < :boundary;
    copied := SQLROWCOUNT;
    DELETE FROM {table} WHERE {day} < :boundary;
    -- Each statement sees what others committed before it.
    IF (SQLROWCOUNT IS DISTINCT FROM copied) THEN
        RAISE raced;
    END IF;
    COMMIT;
    RETURN copied;
EXCEPTION
    WHEN OTHER THEN
        ROLLBACK;
        RAISE;
END;
)sql";

void AddRetention(const TableModel& table, SqlScript& script) {
  const TimeKey& key = *table.key;
  script.retain_procedure = table.Procedure("retain");
  const Values values = {{"table", table.Table()},
                         {"archive", table.Archive()},
                         {"retain", table.Qualified(*script.retain_procedure)},
                         {"task", table.Qualified(table.Procedure("upkeep"))},
                         {"zone", std::string(key.zone.name())},
                         {"day", LocalDay(key)},
                         {"today", DayIn(key, "COALESCE(as_of, CURRENT_TIMESTAMP())")},
                         {"boundary", kDates.Boundary(key, kDates.Cutoff(key, "today"))}};
  const std::string body = Body(Fill(key.archives() ? kArchive : kDrop, values));
  script.statements.push_back({Fill(R"sql(
CREATE OR REPLACE PROCEDURE {retain}(as_of TIMESTAMP_TZ DEFAULT NULL)
RETURNS INTEGER
LANGUAGE SQL
AS {body};
)sql",
                                    With(values, {{"body", body}})),
                               DescribeRetention(key)});
  script.schedule = {Fill(R"sql(
CREATE TASK IF NOT EXISTS {task}
    SCHEDULE = 'USING CRON 15 4 * * * {zone}'
    AS CALL {retain}();
ALTER TASK {task} RESUME;
)sql",
                          values),
                     "To schedule the upkeep as a serverless task:"};
}

Result<void> Render(const TableModel& table, SqlScript& script) {
  WarnUnlessColumnar(table, script);
  WarnUnenforcedKey(table, script, "it is declared only");
  auto& out = script.statements;
  out.push_back({std::format("CREATE SCHEMA IF NOT EXISTS {};", table.Schema())});
  out.push_back(
      {CreateTable(table, table.Table(), table.primary_key) + ClusterClause(table, script) + ";"});
  if (!table.lookup.empty()) {
    out.push_back({std::format("ALTER TABLE {} ADD SEARCH OPTIMIZATION ON EQUALITY({});",
                               table.Table(), NameList(table.lookup)),
                   "Needs the Enterprise edition."});
  }
  if (table.key && table.key->archives())
    out.push_back({CreateTable(table, table.Archive(), {}) + ";"});
  if (table.key && table.key->retains()) AddRetention(table, script);
  return {};
}

}  // namespace

const Dialect kSnowflake = {.name = "snowflake",
                            .title = "Snowflake",
                            .quote = DoubleQuoted,
                            .object_names = {255, NameLimit::Unit::kUtf16},
                            .column_names = {255, NameLimit::Unit::kUtf16},
                            .default_schema = "PUBLIC",
                            .takes_catalog = true,
                            .render = Render};

}  // namespace esker::sql
