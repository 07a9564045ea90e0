#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/layout_arguments.h"
#include "ops/export.h"

namespace esker {
namespace {

struct Arguments {
  std::vector<std::string> inputs;
  LayoutArguments layout;
  bool evolve = false;
  ExportOptions options;
};

std::string Describe(const ExportReport& report) {
  const std::string& table = report.table->info().name;
  if (report.already_committed)
    return std::format("The batch is already in {}; nothing to do.", table);
  const std::string replaced =
      report.files_removed == 0 ? "" : std::format(", in place of {}", report.files_removed);
  return std::format("Exported {} rows to {}: {} files ({}){}.\n  partitions  {}\n  order       {}",
                     report.rows, table, report.files_added, FormatBytes(report.bytes_added),
                     replaced, report.partition_spec, report.sort_order);
}

}  // namespace

Command ExportCommand(std::shared_ptr<arrow::RecordBatchReader> rows) {
  const auto given = std::make_shared<Arguments>();
  ExportOptions& options = given->options;
  Command command{
      .name = "export",
      .summary = "Add rows to a table, partitioned by time and sorted for lookups",
      .example =
          "esker export messages/ --to lake/messages --time created_at --sort conversation_id",
      .arguments = {
          Positionals("INPUT", "Parquet, CSV, JSON Lines or Arrow files or folders, -, or a table",
                      given->inputs),
          Required(TextOption("--to", "TABLE", "The table; created if there is none", options.to)),
          TextOption("--format", "NAME", "Of a new table: iceberg (the default) or delta",
                     options.new_table.format),
          ParsedOption("--format-version", "N", "Of a new Iceberg table: 2 (the default) or 3",
                       options.new_table.format_version, ParseCount),
          TextOption("--batch-id", "ID", "Makes a repeat of this export do nothing",
                     options.batch_id),
          Switch("--evolve", "Make this partitioning the table's new one", given->evolve),
          TextOption("--replace-where", "EXPR", "Swap the partitions that match for the input",
                     options.replace_where)}};
  if (rows) command.arguments.erase(command.arguments.begin());
  given->layout.AddTo(command);
  AddInputFlags(command, options.hints);
  command.run = [given, rows](Context& context, bool /*json*/) -> Result<Outcome> {
    given->options.layout = ESKER_TRY(given->layout.Parse(context));
    given->options.layout.evolve = given->evolve;
    const ExportReport report = ESKER_TRY(rows ? Export(context, rows, given->options)
                                               : Export(context, given->inputs, given->options));
    return Outcome{ToJson(report), Describe(report)};
  };
  return command;
}

}  // namespace esker
