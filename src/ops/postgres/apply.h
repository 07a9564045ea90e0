#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "ops/context.h"
#include "plan/plan.h"
#include "sql/script.h"

namespace esker {

struct PostgresApplyOptions {
  std::string uri;
  bool dry_run = false;
  std::optional<int64_t> lock_timeout_ms;  ///< Default: the session's own, else five seconds.
};

struct PostgresApplyReport {
  SqlScript script;  ///< The DDL that ran, or would; none when the table agrees with the plan.
  std::vector<std::string> calls;  ///< The upkeep that followed it, or would.
  std::vector<std::string> partitions_created;
  std::vector<std::string> partitions_removed;  ///< In a dry run, those that would go.

  /// Set, with nothing changed, when the table is unpartitioned; `script` then converts it.
  std::optional<Error> needs_migration;
};

/// Creates what is missing in one transaction, then extends and retains. A plan with no columns
/// takes the table's. Fails before any change with kPartitionSpecDrift or kSchemaMismatch, and with
/// kUnavailable when a lock does not come in time.
Result<PostgresApplyReport> ApplyToPostgres(Context& context, const StoragePlan& plan,
                                            const PostgresApplyOptions& options);

}  // namespace esker
