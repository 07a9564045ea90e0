#include <algorithm>

#include "base/text.h"
#include "sql/tsql.h"

namespace esker::sql {
namespace {

using tsql::Literal;
using tsql::Name;

/// The legal combination nearest to the plan's compression and index.
struct Storage {
  bool clustered_columnstore = false;
  Columns columnstore_order;
  Columns secondary_columnstore;
  Columns clustered;
  std::string rows;     ///< DATA_COMPRESSION of heaps and B-trees.
  std::string columns;  ///< DATA_COMPRESSION of a columnstore.

  [[nodiscard]] bool has_columnstore() const {
    return clustered_columnstore || !secondary_columnstore.empty();
  }
};

std::string WithCompression(const std::string& kind) {
  return kind.empty() ? "" : " WITH (DATA_COMPRESSION = " + kind + ")";
}

void ChooseCompression(const TableModel& table, SqlScript& script, Storage& storage) {
  if (!table.compression) return;
  const CompressionKind kind = *table.compression;
  if (table.compresses_columns()) {
    storage.columns = kind == CompressionKind::kColumnstore ? "COLUMNSTORE" : "COLUMNSTORE_ARCHIVE";
  } else if (storage.clustered_columnstore) {
    Warn(table, script,
         std::format("compression {} with a clustered columnstore", CompressionName(kind)),
         "using columnstore compression");
  } else if (kind != CompressionKind::kNone) {
    storage.rows = kind == CompressionKind::kRow ? "ROW" : "PAGE";
    if (kind != CompressionKind::kRow && kind != CompressionKind::kPage) {
      WarnCompression(table, script, "using page compression");
    }
  }
}

/// Every index names the time column, so that a partition's indexes match the staging table's.
Columns Aligned(const TableModel& table, const Columns& columns) {
  return table.key ? Union(columns, {table.key->column}) : columns;
}

Storage ChooseStorage(const TableModel& table, SqlScript& script) {
  Storage storage;
  if (table.index == IndexKind::kZOrder)
    WarnIndex(table, script, "ordering by its columns in turn");
  if (table.index == IndexKind::kNonClusteredColumnstore) {
    Columns columns = table.index_columns;
    if (columns.empty()) columns = table.columns;
    std::erase_if(columns, [](const Column& column) { return column.is_sized() && !column.keyed; });
    storage.secondary_columnstore = Aligned(table, columns);
  }
  if (storage.secondary_columnstore.empty()) {
    storage.clustered_columnstore = table.index == IndexKind::kClusteredColumnstore ||
                                    table.index == IndexKind::kNonClusteredColumnstore ||
                                    table.compresses_columns();
  }
  if (storage.clustered_columnstore) {
    storage.columnstore_order = table.index_columns;
    if (table.index == IndexKind::kNone) {
      Warn(table, script, "columnstore compression with no index", "added a clustered columnstore");
    } else if (table.index == IndexKind::kNonClusteredColumnstore) {
      WarnIndex(table, script, "no column fits one, so the columnstore is clustered");
    }
  } else if (table.orders()) {
    storage.clustered = Aligned(table, table.index_columns);
  }
  if (storage.has_columnstore()) WarnDirections(table, script);
  ChooseCompression(table, script, storage);
  return storage;
}

/// A name for the partition function or scheme, which all schemas of a database share.
std::string SharedName(const TableModel& table, std::string_view prefix) {
  // Without the hash, a_b.c and a.b_c would get one name.
  const std::string suffix =
      table.name.schema.contains('_')
          ? std::format("_{:08x}", static_cast<uint32_t>(StableHash(table.name.schema)))
          : "";
  return FitName(std::format("{}_{}_{}", prefix, table.name.schema, table.name.table), suffix,
                 tsql::kNameLimit);
}

enum class Role { kLive, kStaging, kArchive };

void AddTable(const TableModel& table, const Storage& storage, Role role, SqlScript& script) {
  constexpr std::array kSuffixes = {"", "_switch", "_archive"};
  constexpr std::array kComments = {"", "Empty, but while retain moves a partition to the archive.",
                                    ""};
  const std::string bare = table.Sibling(kSuffixes.at(static_cast<size_t>(role)));
  const std::string name = table.Qualified(bare);
  std::string place;
  if (table.key && role == Role::kLive) {
    place = std::format(" ON {} ({})", Name(SharedName(table, "ps")), table.key->column.sql);
  } else if (role == Role::kStaging) {
    place = " ON [PRIMARY]";
  }

  std::string key;
  const bool keyed = role != Role::kArchive && !table.primary_key.empty();
  const bool key_clusters = keyed && !storage.clustered_columnstore && storage.clustered.empty();
  if (keyed) {
    key = std::format("CONSTRAINT {} PRIMARY KEY {} ({}){}",
                      Name(FitName(bare, "_pkey", tsql::kNameLimit)),
                      key_clusters ? "CLUSTERED" : "NONCLUSTERED", NameList(table.primary_key),
                      WithCompression(storage.rows));
  }
  const auto line = [](const Column& column) {
    return tsql::Type(column, true) + tsql::Nullability(column);
  };
  // A clustered key is the table, and its compression can be given only once.
  const std::string tail = place + (key_clusters ? "" : WithCompression(storage.rows));
  auto& out = script.statements;
  out.push_back(
      {tsql::CreateTable(name, ColumnLines(table.columns, line, key), std::string(Trim(tail))),
       kComments.at(static_cast<size_t>(role))});

  const auto add = [&](std::string_view kind, const std::string& index, const std::string& columns,
                       const std::string& compression) {
    out.push_back(
        {tsql::CreateIndex(kind, index, name, columns + WithCompression(compression) + place)});
  };
  if (storage.clustered_columnstore) {
    const std::string order = NameList(storage.columnstore_order);
    add("CLUSTERED COLUMNSTORE", table.Sibling("_cci"),
        order.empty() ? "" : " ORDER (" + order + ")", storage.columns);
    if (!order.empty()) out.back().comment = "ORDER needs SQL Server 2022 or Azure SQL.";
  }
  if (!storage.clustered.empty()) {
    add("CLUSTERED", table.Sibling("_cluster"), " (" + OrderList(storage.clustered) + ")",
        storage.rows);
  }
  if (!storage.secondary_columnstore.empty()) {
    add("NONCLUSTERED COLUMNSTORE", table.Sibling("_ncci"),
        " (" + NameList(storage.secondary_columnstore) + ")", storage.columns);
  }
  if (role != Role::kLive) return;
  for (const Column& column : table.lookup) {
    if (!table.primary_key.empty() && table.primary_key.front().name == column.name) continue;
    add("NONCLUSTERED", table.IndexOn({column}), " (" + NameList(Aligned(table, {column})) + ")",
        storage.rows);
  }
}

Result<void> AddPartitioning(const TableModel& table, SqlScript& script) {
  const std::string function = SharedName(table, "pf");
  const std::string scheme = SharedName(table, "ps");
  const std::string boundaries = ESKER_TRY(tsql::Boundaries(table));
  script.statements.push_back({Fill(R"sql(
IF NOT EXISTS (SELECT 1 FROM sys.partition_functions WHERE name = {text})
    CREATE PARTITION FUNCTION {function} ({type}) AS RANGE RIGHT FOR VALUES (
        {boundaries}
    );
)sql",
                                    {{"text", Literal(function)},
                                     {"function", Name(function)},
                                     {"type", tsql::Type(table.key->column, true)},
                                     {"boundaries", boundaries}}),
                               "A boundary belongs to the partition that it starts. The first and "
                               "last are meant to stay empty."});
  script.statements.push_back(
      {std::format("IF NOT EXISTS (SELECT 1 FROM sys.partition_schemes WHERE name = {})\n"
                   "    CREATE PARTITION SCHEME {} AS PARTITION {} ALL TO ([PRIMARY]);",
                   Literal(scheme), Name(scheme), Name(function))});
  return {};
}

constexpr std::string_view kPrelude = R"sql(
SET NOCOUNT ON;
SET XACT_ABORT ON;
SET LOCK_TIMEOUT 5000;
IF NOT EXISTS (
    SELECT 1
    FROM sys.indexes AS i
    JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
    WHERE i.object_id = OBJECT_ID({table_text}) AND i.index_id < 2 AND s.name = {scheme_text}
)
    THROW 50000, N'The table is not on the partition scheme that this procedure maintains.', 1;

DECLARE @lock int;
{today}
)sql";

constexpr std::string_view kBegin = R"sql(
BEGIN TRANSACTION;
EXEC @lock = sp_getapplock @Resource = {scheme_text}, @LockMode = N'Exclusive';
IF @lock < 0
    THROW 50000, N'Other upkeep of this table is still running.', 1;
)sql";

constexpr std::string_view kExtend = R"sql(
CREATE OR ALTER PROCEDURE {extend} @as_of datetimeoffset = NULL
AS
BEGIN
    {prelude}
    {horizon}
    DECLARE @day date, @last {type}, @boundary {type}, @count int;

    {begin}
    {last}
    {next}
    IF @day <= @horizon
    BEGIN
        {set_aside}
        WHILE @day <= @horizon
        BEGIN
            SET @boundary = {day_start};
            ALTER PARTITION SCHEME {scheme} NEXT USED [PRIMARY];
            ALTER PARTITION FUNCTION {function}() SPLIT RANGE (@boundary);
            SET @day = {following};
        END;
        {put_back}
    END;
    COMMIT TRANSACTION;
END;
)sql";

constexpr std::string_view kSetAside = R"sql(
-- A columnstore partition splits only when empty, so stray rows step aside.
SELECT * INTO #tail FROM {table} WITH (TABLOCKX, HOLDLOCK) WHERE {time} >= @last;
TRUNCATE TABLE {table} WITH (PARTITIONS (@count));
)sql";

constexpr std::string_view kRetain = R"sql(
CREATE OR ALTER PROCEDURE {retain} @as_of datetimeoffset = NULL
AS
BEGIN
    {prelude}
    {cutoff}
    DECLARE @boundary {type} = {day_start};
    DECLARE @low {type}, @high {type};

    WHILE 1 = 1
    BEGIN
        {begin}
        {drain}
        SET @low = (
            {bounds} AND v.boundary_id = 1
        );
        SET @high = (
            {bounds} AND v.boundary_id = 2
        );
        IF @high IS NULL OR @high > @boundary
            BREAK;
        -- Partition 2 is the oldest with two bounds. Once it is empty, the merge moves no row.
        {empty}
        ALTER PARTITION FUNCTION {function}() MERGE RANGE (@low);
        COMMIT TRANSACTION;
    END;

    -- Partition 1 catches late rows, and those with no time, which stay.
    DELETE FROM {table}
    {output}
    WHERE {time} < @low AND {time} < @boundary;
    COMMIT TRANSACTION;
END;
)sql";

// The copy has a transaction to itself, so that the table is not locked meanwhile.
constexpr std::string_view kDrain = R"sql(
IF EXISTS (SELECT 1 FROM {staging})
BEGIN
    INSERT INTO {archive} SELECT * FROM {staging};
    TRUNCATE TABLE {staging};
    COMMIT TRANSACTION;
    CONTINUE;
END;
)sql";

void AddSchedule(const TableModel& table, const Values& values, SqlScript& script) {
  const std::string command =
      Fill(table.key->retains() ? "EXEC {extend}; EXEC {retain};" : "EXEC {extend};", values);
  script.schedule = {
      Fill(R"sql(
DECLARE @database sysname = DB_NAME();
EXEC msdb.dbo.sp_add_job @job_name = {job};
EXEC msdb.dbo.sp_add_jobstep @job_name = {job}, @step_name = N'Upkeep',
    @database_name = @database, @command = {command};
EXEC msdb.dbo.sp_add_jobschedule @job_name = {job}, @name = N'Daily',
    @freq_type = 4, @freq_interval = 1, @active_start_time = 1500;
EXEC msdb.dbo.sp_add_jobserver @job_name = {job};
)sql",
           {{"job", Literal(table.Procedure("upkeep"))}, {"command", Literal(command)}}),
      "To schedule the upkeep with SQL Server Agent (on Azure SQL Database, use an elastic job):"};
}

Result<void> AddUpkeep(const TableModel& table, const Storage& storage, SqlScript& script) {
  const TimeKey& key = *table.key;
  Values values = ESKER_TRY(tsql::ProcedureValues(table));
  values["function"] = Name(SharedName(table, "pf"));
  values["scheme"] = Name(SharedName(table, "ps"));
  values["scheme_text"] = Literal(SharedName(table, "ps"));
  values["staging"] = table.Qualified(table.Sibling("_switch"));
  const auto when = [&](bool wanted, std::string_view pattern) {
    return wanted ? Fill(pattern, values) : "";
  };
  values = With(
      values,
      {{"prelude", Fill(kPrelude, values)},
       {"begin", Fill(kBegin, values)},
       {"set_aside", when(storage.has_columnstore(), kSetAside)},
       {"put_back", when(storage.has_columnstore(), "INSERT INTO {table} SELECT * FROM #tail;")},
       {"drain", when(key.archives(), kDrain)},
       {"output", when(key.archives(), "OUTPUT deleted.* INTO {archive}")},
       {"empty", Fill(key.archives() ? "ALTER TABLE {table} SWITCH PARTITION 2 TO {staging};"
                                     : "TRUNCATE TABLE {table} WITH (PARTITIONS (2));",
                      values)}});
  auto& out = script.statements;
  script.extend_procedure = table.Procedure("extend");
  out.push_back(
      {Fill(kExtend, values), "Adds boundaries from the last one through the look-ahead."});
  if (key.retains()) {
    script.retain_procedure = table.Procedure("retain");
    out.push_back({Fill(kRetain, values), DescribeRetention(key)});
  }
  const std::string argument =
      table.time.fixed ? std::format(" @as_of = '{} +00:00'", InstantText(table.time.now_ms)) : "";
  out.push_back({Fill("EXEC {extend}", values) + argument + ";"});
  AddSchedule(table, values, script);
  return {};
}

Result<void> Render(const TableModel& planned, SqlScript& script) {
  const TableModel table = WithAlignedKey(planned, script);
  const Storage storage = ChooseStorage(table, script);
  tsql::AddSchema(table, script);
  if (table.key) ESKER_TRY(AddPartitioning(table, script));
  AddTable(table, storage, Role::kLive, script);
  if (!table.key) return {};
  if (table.key->archives()) {
    AddTable(table, storage, Role::kStaging, script);
    AddTable(table, storage, Role::kArchive, script);
  }
  return AddUpkeep(table, storage, script);
}

}  // namespace

const Dialect kSqlServer = {.name = "sqlserver",
                            .title = "SQL Server",
                            .quote = Name,
                            .object_names = tsql::kNameLimit,
                            .column_names = tsql::kNameLimit,
                            .columns_ignore_case = true,
                            .default_schema = "dbo",
                            .batch_separator = "GO",
                            .render = Render};

}  // namespace esker::sql
