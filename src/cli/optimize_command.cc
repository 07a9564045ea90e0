#include "cli/commands.h"
#include "cli/layout_arguments.h"
#include "ops/open_table.h"
#include "ops/optimize.h"
#include "ops/warm.h"

namespace esker {
namespace {

struct Arguments {
  std::string table;
  LayoutArguments layout;
  OptimizeOptions options;
  WarmOptions warm;
};

std::string Describe(const OptimizeReport& report) {
  std::string text;
  for (const PartitionOutcome& outcome : report.partitions) {
    const std::string name = outcome.name.empty() ? "(whole table)" : outcome.name;
    if (outcome.failure) {
      text += std::format("failed  {}: {}\n", name, outcome.failure->message);
    } else if (report.dry_run && outcome.files == 0) {
      text += std::format("skip    {}: {}\n", name, outcome.reason);
    } else if (report.dry_run) {
      text += std::format("{:<8}{}: {}; {} files, {}\n", outcome.action, name, outcome.reason,
                          outcome.files, FormatBytes(outcome.bytes));
    }
  }
  text += std::format("{} {} partitions and {} {}: {} files ({})",
                      report.dry_run ? "Would rewrite" : "Rewrote", report.partitions_rewritten,
                      report.dry_run ? "skip" : "skipped", report.partitions_skipped,
                      report.files_removed, FormatBytes(report.bytes_removed));
  if (report.dry_run) return text + ".";
  return text +
         std::format(" became {} ({}).", report.files_added, FormatBytes(report.bytes_added));
}

Result<Outcome> OptimizeAndWarm(Context& context, TablePtr table, const Arguments& given) {
  Warmer warmer(context, given.warm);
  OptimizeOptions options = given.options;
  options.on_commit = std::bind_front(&Warmer::StartOnAdded, &warmer);
  const OptimizeReport report = ESKER_TRY(Optimize(context, std::move(table), options));
  Outcome outcome{ToJson(report), Describe(report), report.failure};
  if (!context.settings().cache.empty() && !report.dry_run) {
    warmer.Start(report.table);
    AddToJson(warmer.Wait(), outcome.json);
  }
  return outcome;
}

}  // namespace

Command OptimizeCommand(std::function<Result<std::string>(const std::string&)> run_remotely,
                        int remote_tasks) {
  const auto given = std::make_shared<Arguments>();
  OptimizeOptions& options = given->options;
  options.run_remotely = std::move(run_remotely);
  options.remote_tasks = remote_tasks;
  Command command{
      .name = "optimize",
      .summary = "Merge and re-cluster the partitions that changed",
      .example = "esker optimize lake/spans --zorder service,user_id,timestamp --window 7d",
      .arguments =
          {Positional("TABLE", "An Iceberg or Delta table", given->table),
           TextOption("--where", "EXPR", "Only partitions that may hold a match", options.where),
           ParsedOption("--window", "AGE", "Only partitions of this last stretch, such as 7d",
                        options.window_ms, ParseDuration),
           Switch("--full", "Rewrite them even if they are laid out already", options.full),
           Switch("--merge-only", "Only merge small files, in the order they have",
                  options.merge_only),
           Switch("--dry-run", "List what would be done, and change nothing", options.dry_run),
           Switch("--no-warm", "Load no new file into the --cache", given->warm.evict_only),
           ParsedOption("--warm-window", "AGE", "Cache whole partitions this recent (24h)",
                        given->warm.window_ms, ParseDuration)},
      .takes_now = true};
  given->layout.AddTo(command);
  command.run = [given](Context& context, bool /*json*/) -> Result<Outcome> {
    given->options.layout = ESKER_TRY(given->layout.Parse(context));
    TablePtr table = ESKER_TRY(OpenTable(context, given->table));
    return OptimizeAndWarm(context, std::move(table), *given);
  };
  return command;
}

}  // namespace esker
