#pragma once

#include <span>
#include <vector>

#include "base/result.h"
#include "ops/optimize.h"
#include "ops/rewrite_task.h"

namespace esker {

struct RewriteResults {
  TablePtr latest;
  /// For each task, the files that were committed in place of its inputs, or why none were.
  std::vector<Result<std::vector<DataFile>>> committed;
};

/// Runs tasks that were planned on `base`, in order and as many at once as memory allows, and
/// commits them as they finish. A failure, kConflict included, affects its own task alone.
RewriteResults RunAndCommit(Context& context, const TablePtr& base,
                            std::span<const RewriteTask* const> tasks,
                            const OptimizeOptions& options);

}  // namespace esker
