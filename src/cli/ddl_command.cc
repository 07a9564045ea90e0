#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/plan_file.h"
#include "cli/sql_output.h"
#include "ops/ddl.h"

namespace esker {
namespace {

struct DdlFlags {
  std::string plan;
  std::string dialect;
  std::optional<std::string> schema_from;
  InputHints hints;
};

Result<Outcome> RunDdl(Context& context, const DdlFlags& flags) {
  StoragePlan plan = ESKER_TRY(ReadPlanFile(context, flags.plan));
  if (flags.schema_from)
    plan = ESKER_TRY(WithColumnsFrom(context, plan, *flags.schema_from, flags.hints));
  const SqlScript script = ESKER_TRY(RenderDdl(context, plan, flags.dialect));
  Outcome outcome{.json = ScriptJson(script), .text = ScriptText(script)};
  outcome.json["warnings"] = context.TakeWarnings();
  return outcome;
}

}  // namespace

Json ScriptJson(const SqlScript& script) {
  Json json = {{"statements", Json::array()}};
  Json maintenance = Json::object();
  if (script.extend_procedure) maintenance["extend_proc_name"] = *script.extend_procedure;
  if (script.retain_procedure) maintenance["retain_proc_name"] = *script.retain_procedure;
  for (const SqlStatement& statement : script.statements) {
    json["statements"].push_back(statement.sql);
    if (statement.recurs) maintenance["statements"].push_back(statement.sql);
  }
  if (script.schedule && !script.schedule->sql.empty())
    maintenance["schedule"] = script.schedule->sql;
  if (script.granularity) json["granularity"] = GrainName(*script.granularity);
  if (!maintenance.empty()) json["maintenance"] = maintenance;
  return json;
}

Command DdlCommand() {
  const auto flags = std::make_shared<DdlFlags>();
  Command command{
      .name = "ddl",
      .summary = "Print a storage plan as SQL, with its upkeep",
      .example = "esker ddl plan.yaml --dialect postgres",
      .arguments = {Positional("PLAN", "A storage plan, in YAML or JSON", flags->plan),
                    Required(TextOption("--dialect", "NAME", Join(DialectNames(), ", "),
                                        flags->dialect)),
                    TextOption("--schema-from", "INPUT",
                               "Take the columns that the plan leaves out from this data",
                               flags->schema_from)},
      .takes_now = true,
      .run = [flags](Context& context, bool /*json*/) { return RunDdl(context, *flags); }};
  AddInputFlags(command, flags->hints);
  return command;
}

}  // namespace esker
