#include <iostream>

#include "cli/commands.h"
#include "ops/maintain.h"
#include "telemetry/metrics_server.h"

namespace esker {
namespace {

struct MaintainFlags {
  std::vector<std::string> tables;
  std::optional<std::string> metrics;
  MaintainOptions options;
};

/// As each turn ends. A service's log gets only the turns in which something happened.
void Tell(Context& context, const TableUpkeep& upkeep, bool json, bool repeats) {
  if (upkeep.failure) {
    context.Warn(std::format("{} failed ({}): {}", upkeep.table,
                             ErrorKindName(upkeep.failure->kind), upkeep.failure->message));
  }
  const bool idle = upkeep.files_removed == 0 && upkeep.files_deleted == 0;
  if (json || (idle && repeats && upkeep.notes.empty())) return;
  if (!idle || !upkeep.failure) {
    std::cout << std::format("{}: removed {} partitions, rewrote {}, deleted {} files ({})\n",
                             upkeep.table, upkeep.partitions_retired, upkeep.partitions_rewritten,
                             upkeep.files_deleted, FormatBytes(upkeep.bytes_freed));
  }
  for (const std::string& note : upkeep.notes) std::cout << upkeep.table << ": " << note << '\n';
  std::cout.flush();
}

Result<Outcome> RunMaintain(Context& context, const MaintainFlags& flags, bool json) {
  std::unique_ptr<MetricsServer> server;
  if (flags.metrics) {
    server = ESKER_TRY(MetricsServer::Start(*flags.metrics));
    std::cerr << std::format("metrics: {}\n", server->url());
  }
  MaintainOptions options = flags.options;
  options.on_table = [&](const TableUpkeep& upkeep) {
    Tell(context, upkeep, json, options.every_ms.has_value());
  };
  context.on_progress = nullptr;
  const MaintainReport report = ESKER_TRY(Maintain(context, flags.tables, options));
  return Outcome{.json = ToJson(report), .failure = report.failure};
}

}  // namespace

Command MaintainCommand() {
  const auto flags = std::make_shared<MaintainFlags>();
  MaintainOptions& options = flags->options;
  return {
      .name = "maintain",
      .summary = "Retain, optimize, warm and vacuum many tables, once or again and again",
      .example = "esker maintain lake/messages lake/spans --every 10m --metrics 9464",
      .arguments =
          {Positionals("TABLE", "Tables or, with --catalog, whole namespaces", flags->tables),
           ParsedOption("--every", "AGE", "Begin a round this often, until stopped",
                        options.every_ms, ParseDuration),
           TextOption("--metrics", "HOST:PORT",
                      "Serve Prometheus metrics; a PORT alone is on loopback", flags->metrics),
           Switch("--no-warm", "Load no new file into the --cache", options.warm.evict_only),
           ParsedOption("--warm-window", "AGE", "Cache whole partitions this recent (24h)",
                        options.warm.window_ms, ParseDuration)},
      .run = [flags](Context& context, bool json) { return RunMaintain(context, *flags, json); }};
}

}  // namespace esker
