#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"

namespace esker {

struct VacuumOptions {
  /// How long a version is kept once superseded. Unset: the table's own properties.
  std::optional<int64_t> older_than_ms;
  /// How old a file that no version names must be. Unset: kDefaultOrphanAgeMillis.
  std::optional<int64_t> orphan_age_ms;
  bool force = false;  ///< Allows either age below what it would otherwise be.
  bool dry_run = false;
};

struct VacuumedFile {
  std::string path;
  int64_t bytes = 0;
  bool is_orphan = false;  ///< No version named it, as opposed to only expired ones.
};

struct VacuumReport {
  bool dry_run = false;
  int64_t versions_expired = 0;
  std::vector<VacuumedFile> files;  ///< Deleted or, in a dry run, to be deleted.
  int64_t bytes = 0;
  std::vector<std::string> notes;  ///< Why something was left alone.
};

/// Expires old versions, then deletes the files that no kept version reaches. It deletes nothing
/// outside the table's location or in another table within it, and goes by the clock's own time.
/// It is safe beside writers, and to stop at any point.
Result<VacuumReport> Vacuum(Context& context, const std::string& table,
                            const VacuumOptions& options);

/// Names each file only in a dry run.
Json ToJson(const VacuumReport& report);

}  // namespace esker
