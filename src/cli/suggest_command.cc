#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/layout_arguments.h"
#include "ops/suggest.h"

namespace esker {
namespace {

struct Arguments {
  std::vector<std::string> inputs;
  LayoutArguments layout;
  SuggestOptions options;
};

}  // namespace

Command SuggestCommand(std::shared_ptr<arrow::RecordBatchReader> rows) {
  const auto given = std::make_shared<Arguments>();
  Command command{.name = "suggest",
                  .summary = "Profile some data, and print a storage plan for it with its reasons",
                  .example = "esker suggest messages/ > plan.yaml",
                  .takes_now = true};
  if (!rows) {
    command.arguments.push_back(
        Positionals("INPUT", "Parquet, CSV, JSON Lines or Arrow files or folders, -, or a table",
                    given->inputs));
  }
  given->layout.AddTo(command);
  AddInputFlags(command, given->options.hints);
  command.run = [given, rows](Context& context, bool /*json*/) -> Result<Outcome> {
    given->options.layout = ESKER_TRY(given->layout.Parse(context));
    const Suggestion suggestion = ESKER_TRY(rows ? Suggest(context, rows, given->options)
                                                 : Suggest(context, given->inputs, given->options));
    return Outcome{ToJson(suggestion), ToYaml(suggestion)};
  };
  return command;
}

}  // namespace esker
