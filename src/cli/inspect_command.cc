#include "cli/commands.h"
#include "ops/inspect.h"
#include "ops/open_table.h"
#include "ops/scan_output.h"

namespace esker {
namespace {

struct InspectFlags {
  std::string table;
  std::string html;
};

Result<Outcome> RunInspect(Context& context, const InspectFlags& flags, bool json) {
  const TablePtr table = ESKER_TRY(OpenTable(context, flags.table));
  const Inspection inspection = ESKER_TRY(Inspect(context, table));
  if (!flags.html.empty()) {
    ESKER_TRY(ReplaceFile(context.store(), flags.html, table->info(),
                          [&](const ByteSink& sink) { return sink(ToHtml(inspection)); }));
  }
  if (json) return Outcome{.json = ToJson(inspection)};
  return Outcome{.text = ToText(inspection)};
}

}  // namespace

Command InspectCommand() {
  const auto flags = std::make_shared<InspectFlags>();
  return {
      .name = "inspect",
      .summary = "Show how a table is laid out, and what optimize would change",
      .example = "esker inspect lake/messages --html layout.html",
      .arguments = {Positional("TABLE", "The table to look at", flags->table),
                    TextOption("--html", "FILE", "Also draw the layout on one web page",
                               flags->html)},
      .run = [flags](Context& context, bool json) { return RunInspect(context, *flags, json); }};
}

}  // namespace esker
