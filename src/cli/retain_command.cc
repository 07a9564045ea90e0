#include "cli/commands.h"
#include "cli/plan_file.h"
#include "ops/open_table.h"
#include "ops/retain.h"

namespace esker {
namespace {

struct RetainFlags {
  std::string table;
  std::optional<std::string> plan;
  RetainOptions options;
};

std::string Describe(const RetainReport& report) {
  if (report.action == "none") return "The table's plan has no retention, so every row stays.";
  std::string text;
  if (report.dry_run) {
    for (const RetiredPartition& partition : report.partitions) {
      text += std::format("{:<8}{}: {} files, {}\n", report.action,
                          partition.name.empty() ? "(whole table)" : partition.name,
                          partition.files, FormatBytes(partition.bytes));
    }
  }
  const char* const done = report.archive.empty() ? "Dropped" : "Archived";
  text += std::format("{} {} partitions before {}: {} files, {}",
                      report.dry_run ? "Would " + report.action : done, report.partitions.size(),
                      report.cutoff, report.files_removed, FormatBytes(report.bytes_removed));
  text += report.archive.empty() ? "." : std::format(", to {}.", report.archive);
  for (const std::string& note : report.notes) text += "\nNote: " + note;
  return text;
}

}  // namespace

Command RetainCommand() {
  const auto flags = std::make_shared<RetainFlags>();
  RetainOptions& options = flags->options;
  return {
      .name = "retain",
      .summary = "Drop or archive the partitions that are past the plan's retention",
      .example = "esker retain lake/messages --dry-run",
      .arguments =
          {Positional("TABLE", "An Iceberg or Delta table", flags->table),
           TextOption("--plan", "FILE", "Store this plan first, and go by it", flags->plan),
           TextOption("--archive-to", "TABLE",
                      "The archive, from now on (at first: <table>_archive)", options.archive_to),
           Switch("--dry-run", "List the partitions, and change nothing", options.dry_run)},
      .takes_now = true,
      .run = [flags](Context& context, bool /*json*/) -> Result<Outcome> {
        if (flags->plan) {
          flags->options.layout.plan = ESKER_TRY(ReadPlanFile(context, *flags->plan));
        }
        TablePtr table = ESKER_TRY(OpenTable(context, flags->table));
        const RetainReport report = ESKER_TRY(Retain(context, std::move(table), flags->options));
        return Outcome{.json = ToJson(report), .text = Describe(report)};
      }};
}

}  // namespace esker
