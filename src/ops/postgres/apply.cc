#include "ops/postgres/apply.h"

#include <algorithm>

#include "ops/ddl.h"
#include "ops/postgres/live_table.h"
#include "sql/dialect.h"

namespace esker {
namespace {

namespace postgres = sql::postgres;

/// Waits for other runs on this table. The lock lasts as long as the connection.
Result<void> Lock(PostgresConnection& connection, const sql::TableName& name,
                  const PostgresApplyOptions& options) {
  ESKER_TRY(connection.Query(
      options.lock_timeout_ms
          ? std::format("SET lock_timeout = {}",
                        std::clamp<int64_t>(*options.lock_timeout_ms, 1, INT32_MAX))
          : "SELECT set_config('lock_timeout', '5s', false) WHERE current_setting('lock_timeout') "
            "= '0'"));
  ESKER_TRY(connection.Query("SET DateStyle = ISO"));
  // Each step must see what the run before it committed.
  ESKER_TRY(connection.Query("SET default_transaction_isolation = 'read committed'"));
  if (options.dry_run) return {};
  ESKER_TRY(
      At("waiting for other upkeep of the table",
         connection.Query(std::format("SELECT pg_advisory_lock({})", postgres::LockKey(name)))));
  return {};
}

/// What the plan leaves to the table. Retention is never among it: rows go only while a plan says
/// so.
StoragePlan Completed(StoragePlan plan, const LiveTable& live) {
  if (!plan.columns || plan.columns->empty()) plan.columns = live.columns;
  if (!plan.primary_key && live.partitioning.empty()) plan.primary_key = live.primary_key;
  if (plan.partition && live.applied) plan = Inherit(plan, {.partition = live.applied});
  return plan;
}

Result<std::vector<SqlStatement>> MissingStatements(PostgresConnection& connection,
                                                    const sql::TableModel& table) {
  std::vector<SqlStatement> missing;
  for (const postgres::Step& step : postgres::Steps(table)) {
    const auto done = ESKER_TRY(connection.List("SELECT " + step.done));
    if (done.at(0) != "t") missing.push_back(step.statement);
  }
  return missing;
}

Result<void> Execute(Context& context, PostgresConnection& connection, const sql::TableModel& table,
                     PostgresApplyReport& report) {
  ESKER_TRY(connection.Query("BEGIN"));
  for (const SqlStatement& statement : report.script.statements) {
    ESKER_TRY(context.CheckStop());
    ESKER_TRY(connection.Query(statement.sql));
  }
  ESKER_TRY(connection.Query("COMMIT"));

  const auto before = ESKER_TRY(ListPartitions(connection, table));
  for (const std::string& call : report.calls) {
    ESKER_TRY(context.CheckStop());
    ESKER_TRY(At(call.substr(0, call.size() - 1), connection.Query(call)));
  }
  const auto after = ESKER_TRY(ListPartitions(connection, table));
  std::ranges::set_difference(after, before, std::back_inserter(report.partitions_created));
  std::ranges::set_difference(before, after, std::back_inserter(report.partitions_removed));
  return {};
}

}  // namespace

Result<PostgresApplyReport> ApplyToPostgres(Context& context, const StoragePlan& given,
                                            const PostgresApplyOptions& options) {
  Warnings repeated_later;
  sql::TableModel table{.dialect = &sql::kPostgres};
  table.name = ESKER_TRY(sql::ResolveName(given, sql::kPostgres, repeated_later));
  PostgresConnection connection = ESKER_TRY(PostgresConnection::Open(options.uri));
  ESKER_TRY(Lock(connection, table.name, options));
  const std::optional<LiveTable> live = ESKER_TRY(ReadLiveTable(connection, table));

  const StoragePlan plan = live ? Completed(given, *live) : given;
  ESKER_TRY(ValidatePlan(plan));
  PostgresApplyReport report;
  const auto planned =
      ESKER_TRY(sql::Resolve(plan, sql::kPostgres, SqlTimeOf(context), report.script));
  table = postgres::Nearest(planned, report.script);
  report.script.schedule.reset();
  ESKER_TRY(ReportWarnings(context, report.script));

  if (live) {
    const auto agrees = CheckPartitioning(table, *live);
    if (!agrees && live->partitioning.empty()) {
      report.script.statements = postgres::Migration(table, live->copying);
      report.needs_migration = agrees.error();
      return report;
    }
    ESKER_TRY(agrees);
    ESKER_TRY(CheckColumns(table, *live));
  }
  report.script.statements = ESKER_TRY(MissingStatements(connection, table));
  const bool retains = table.key && table.key->retains();
  if (table.key) report.calls.push_back(postgres::Call(table, "extend"));
  if (retains) report.calls.push_back(postgres::Call(table, "retain"));
  if (!options.dry_run) {
    ESKER_TRY(Execute(context, connection, table, report));
  } else if (live && retains) {
    report.partitions_removed = ESKER_TRY(connection.List(postgres::ExpiredQuery(table)));
  }
  return report;
}

}  // namespace esker
