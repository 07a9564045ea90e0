#include <memory>

#include "base/telemetry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/plan_file.h"
#include "cli/sql_output.h"
#include "ops/apply.h"
#include "ops/ddl.h"
#include "ops/open_table.h"
#include "ops/postgres/apply.h"
#include "ops/postgres/connection.h"

namespace esker {
namespace {

struct ApplyFlags {
  std::string plan;
  std::string to;
  std::optional<std::string> schema_from;
  bool dry_run = false;
  std::optional<int64_t> lock_timeout_ms;
  InputHints hints;
};

/// What would run, as a script.
std::string DryRunText(const PostgresApplyReport& report) {
  SqlScript script = report.script;
  for (const std::string& call : report.calls) script.statements.push_back({call});
  if (!report.partitions_removed.empty()) {
    script.statements.back().comment =
        "This would remove:\n" + Join(report.partitions_removed, "\n");
  }
  return ScriptText(script);
}

std::string Summary(const PostgresApplyReport& report) {
  const size_t statements = report.script.statements.size();
  if (statements == 0 && report.partitions_created.empty() && report.partitions_removed.empty()) {
    return "The table agrees with the plan.";
  }
  return std::format("Statements run: {}. Partitions created: {}. Partitions removed: {}.",
                     statements, report.partitions_created.size(),
                     report.partitions_removed.size());
}

Result<Outcome> RunOnPostgres(Context& context, const StoragePlan& plan, const ApplyFlags& flags) {
  const PostgresApplyOptions options{
      .uri = flags.to, .dry_run = flags.dry_run, .lock_timeout_ms = flags.lock_timeout_ms};
  Span span("apply");
  span.Set("esker.table", plan.table.value_or(""));
  const auto report = ESKER_TRY(span.Finish(ApplyToPostgres(context, plan, options)));
  Json json = ScriptJson(report.script);
  if (report.needs_migration) {
    return Outcome{.json = {{"migration", json["statements"]}},
                   .text = ScriptText(report.script),
                   .failure = report.needs_migration};
  }
  json["calls"] = report.calls;
  if (!flags.dry_run) json["partitions_created"] = report.partitions_created;
  json["partitions_removed"] = report.partitions_removed;
  return Outcome{.json = json, .text = flags.dry_run ? DryRunText(report) : Summary(report)};
}

Result<Outcome> RunOnTable(Context& context, StoragePlan plan, const ApplyFlags& flags) {
  if (flags.schema_from || flags.lock_timeout_ms) {
    return Fail(ErrorKind::kUsage, "--schema-from and --lock-timeout are only for PostgreSQL");
  }
  TablePtr table = ESKER_TRY(OpenTable(context, flags.to));
  const ApplyOptions options{.layout = {.plan = std::move(plan)}, .dry_run = flags.dry_run};
  const ApplyReport report = ESKER_TRY(Apply(context, table, options));
  std::string text = "The table agrees with the plan.";
  if (!report.changes.empty()) {
    text = std::format("{}:\n  {}", report.dry_run ? "Would change" : "Changed",
                       Join(report.changes, "\n  "));
  }
  return Outcome{.json = ToJson(report), .text = text};
}

Result<Outcome> RunApply(Context& context, const ApplyFlags& flags) {
  StoragePlan plan = ESKER_TRY(ReadPlanFile(context, flags.plan));
  if (!IsPostgresUri(flags.to)) return RunOnTable(context, std::move(plan), flags);
  if (flags.schema_from)
    plan = ESKER_TRY(WithColumnsFrom(context, plan, *flags.schema_from, flags.hints));
  return RunOnPostgres(context, plan, flags);
}

}  // namespace

Command ApplyCommand() {
  const auto flags = std::make_shared<ApplyFlags>();
  Command command{
      .name = "apply",
      .summary = "Bring a table in line with a storage plan",
      .example = "esker apply plan.yaml --to lake/messages",
      .arguments =
          {Positional("PLAN", "A storage plan, in YAML or JSON", flags->plan),
           Required(TextOption("--to", "TABLE", "A table, or a postgresql:// URI", flags->to)),
           TextOption("--schema-from", "INPUT",
                      "Take the columns that the plan leaves out from this data",
                      flags->schema_from),
           Switch("--dry-run", "Say what would change, and change nothing", flags->dry_run),
           ParsedOption("--lock-timeout", "5s", "How long to wait for each lock in PostgreSQL",
                        flags->lock_timeout_ms, ParseDuration)},
      .takes_now = true,
      .run = [flags](Context& context, bool /*json*/) { return RunApply(context, *flags); }};
  AddInputFlags(command, flags->hints);
  return command;
}

}  // namespace esker
