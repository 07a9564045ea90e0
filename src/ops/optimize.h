#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"
#include "ops/table_layout.h"

namespace esker {

struct OptimizeOptions {
  LayoutRequest layout;
  std::string where;
  std::optional<int64_t> window_ms;
  bool full = false;
  bool merge_only = false;
  bool dry_run = false;

  /// A past partition counts as growing for this long after its last append.
  int64_t settle_ms = 0;

  /// Called after each commit of rewritten files, by one thread at a time.
  std::function<void(const TablePtr& table, const std::vector<DataFile>& added)> on_commit;

  /// If set, tasks run elsewhere: it passes the bytes to RunSerialisedTask (rewrite_task.h) in any
  /// process, and returns what that returned. It may run a task twice; only the answer counts. Up
  /// to `remote_tasks` threads call it at once.
  std::function<Result<std::string>(const std::string& task)> run_remotely;
  int remote_tasks = 1;
};

/// What was done to one partition or, in a dry run, would be.
struct PartitionOutcome {
  int spec_id = 0;
  PartitionValues values;
  std::string name;
  std::string action;  ///< "sort", "zorder", "merge", "move" or "skip".
  std::string reason;
  int64_t files = 0;  ///< Taken to be rewritten.
  int64_t bytes = 0;
  std::optional<Error> failure;
};

struct OptimizeReport {
  TablePtr table;  ///< The newest version seen.
  std::string partition_spec;
  std::string sort_order;
  bool dry_run = false;
  int64_t partitions_rewritten = 0;
  int64_t partitions_skipped = 0;
  int64_t partitions_failed = 0;
  int64_t files_added = 0;
  int64_t files_removed = 0;
  int64_t bytes_added = 0;
  int64_t bytes_removed = 0;
  int64_t rows = 0;
  int64_t files_read = 0;  ///< Data files opened, be it only for the footer.
  std::vector<PartitionOutcome> partitions;

  /// Why a partition failed, or that the run was stopped. All else in the report stands.
  std::optional<Error> failure;
};

Json ToJson(const OptimizeReport& report);

/// Rewrites the partitions that are not laid out as the table asks, neediest first, committing as
/// it goes. It fails only before any rewrite; see OptimizeReport::failure.
Result<OptimizeReport> Optimize(Context& context, TablePtr table, const OptimizeOptions& options);

}  // namespace esker
