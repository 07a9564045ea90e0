#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"
#include "ops/table_layout.h"

namespace esker {

struct ApplyOptions {
  LayoutRequest layout;
  bool dry_run = false;
};

struct ApplyReport {
  TablePtr table;  ///< The newest version seen.
  bool dry_run = false;
  std::string partition_spec;
  std::string sort_order;
  std::vector<std::string> changes;  ///< What was changed or, in a dry run, would be.
};

Json ToJson(const ApplyReport& report);

/// Checks a plan against an existing table and stores it, committing only if it differs. It
/// rewrites no file. Fails with kInvalidPlan, kSchemaMismatch or kPartitionSpecDrift.
Result<ApplyReport> Apply(Context& context, const TablePtr& table, const ApplyOptions& options);

}  // namespace esker
