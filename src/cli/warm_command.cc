#include <memory>

#include "cli/commands.h"
#include "ops/open_table.h"
#include "ops/warm.h"

namespace esker {
namespace {

struct WarmArguments {
  std::string table;
  WarmOptions options;
};

Result<Outcome> RunWarm(Context& context, const WarmArguments& arguments) {
  const TablePtr table = ESKER_TRY(OpenTable(context, arguments.table));
  const WarmReport report = ESKER_TRY(Warm(context, *table, arguments.options));
  if (report.errors > 0) {
    context.Warn(std::format("{} files could not be loaded; the first: {}", report.errors,
                             report.first_error));
  }
  if (report.files_skipped > 0) {
    context.Warn(std::format(
        "{} files were left out: they do not fit in --cache-size, or their names hold no random id",
        report.files_skipped));
  }
  Outcome outcome{.text =
                      std::format("Loaded {} of {} files into the cache, and evicted {} files.",
                                  FormatBytes(report.bytes), report.files, report.files_evicted)};
  AddToJson(report, outcome.json);
  outcome.json["bytes_read"] = context.store().traffic().bytes_read.load();
  outcome.json["store_requests"] = context.store().traffic().requests.load();
  return outcome;
}

}  // namespace

Command WarmCommand() {
  auto arguments = std::make_shared<WarmArguments>();
  WarmOptions& options = arguments->options;
  return {
      .name = "warm",
      .summary = "Load a table's recent data, footers and Bloom filters into the cache",
      .example = "esker warm s3://lake/events --cache /var/cache/esker",
      .arguments = {Positional("TABLE", "The table to load", arguments->table),
                    ParsedOption("--window", "AGE", "Load whole partitions this recent (24h)",
                                 options.window_ms, ParseDuration),
                    ParsedOption("--reads", "N", "Requests at a time (4)", options.reads,
                                 ParseCount)},
      .takes_now = true,
      .run = [arguments](Context& context, bool /*json*/) { return RunWarm(context, *arguments); }};
}

}  // namespace esker
