#include "cli/commands.h"
#include "ops/vacuum.h"

namespace esker {
namespace {

struct VacuumFlags {
  std::string table;
  VacuumOptions options;
};

std::string Describe(const VacuumReport& report) {
  std::string text;
  if (report.dry_run) {
    for (const VacuumedFile& file : report.files) {
      text += std::format("{:>10}  {:<7}  {}\n", FormatBytes(file.bytes),
                          file.is_orphan ? "orphan" : "expired", file.path);
    }
  }
  text += std::format("{} {} versions and {} {} files, {}.",
                      report.dry_run ? "Would expire" : "Expired", report.versions_expired,
                      report.dry_run ? "delete" : "deleted", report.files.size(),
                      FormatBytes(report.bytes));
  for (const std::string& note : report.notes) text += "\nNote: " + note;
  return text;
}

}  // namespace

Command VacuumCommand() {
  const auto flags = std::make_shared<VacuumFlags>();
  VacuumOptions& options = flags->options;
  return {.name = "vacuum",
          .summary = "Expire old versions, and delete the files that no kept version needs",
          .example = "esker vacuum lake/messages --older-than 7d --dry-run",
          .arguments = {Positional("TABLE", "The table to clean", flags->table),
                        ParsedOption("--older-than", "AGE",
                                     "Keep a version this long after it was superseded "
                                     "(default: the table's own setting)",
                                     options.older_than_ms, ParseDuration),
                        ParsedOption("--orphan-age", "AGE",
                                     "Keep a file that no version names this long (default: 3d)",
                                     options.orphan_age_ms, ParseDuration),
                        Switch("--force", "Allow either age below its default", options.force),
                        Switch("--dry-run", "List the files, and change nothing", options.dry_run)},
          .run = [flags](Context& context, bool /*json*/) -> Result<Outcome> {
            const VacuumReport report = ESKER_TRY(Vacuum(context, flags->table, flags->options));
            return Outcome{.json = ToJson(report), .text = Describe(report)};
          }};
}

}  // namespace esker
