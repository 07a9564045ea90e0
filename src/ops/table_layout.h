#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "engine/layout_job.h"
#include "ops/context.h"
#include "ops/derived_column.h"
#include "ops/partitioning.h"
#include "plan/plan.h"
#include "table/table.h"

namespace esker {

/// A LAYOUT as the user gave it; by default, nothing.
struct LayoutRequest {
  StoragePlan plan;
  /// Shorthand for a sort by these and then by time, with the first as a lookup column.
  std::vector<SortColumn> sort;
  /// Whether a partitioning other than the table's becomes its new one, rather than fail.
  bool evolve = false;
};

/// The LAYOUT flags, as text.
struct LayoutFlags {
  std::optional<std::string> plan_text;
  std::string plan_name = "the plan";  ///< What an error in `plan_text` calls it.
  std::optional<std::string> time;
  std::optional<std::string> grain;
  std::optional<std::string> sort;  ///< This and the next two are lists with commas.
  std::optional<std::string> z_order;
  std::optional<std::string> lookup;
};

/// Fails with kUsage on flags that contradict each other, and with kInvalidPlan.
Result<LayoutRequest> ParseLayout(const LayoutFlags& flags);

/// How rows are to be written to one version of a table.
struct TableLayout {
  TableShape shape;
  /// What the table is to store. Unset if it has no plan and none was given.
  std::optional<StoragePlan> plan;
  std::optional<TimePartitioning> time;
  std::vector<DerivedColumn> derived;
  RowOrder order;
  /// Whether the plan or the table names the order, be it none.
  bool order_declared = false;
  FileOptions files;
};

/// Puts `request` together with what the table has and, for an append, the columns of `input`.
/// Whatever is left out is inherited. It warns of what the format cannot express, writes nothing,
/// and fails with kInvalidPlan, kSchemaMismatch or kPartitionSpecDrift.
Result<TableLayout> ResolveLayout(Context& context, const Table& table,
                                  const LayoutRequest& request, const Schema* input = nullptr);

/// A kConfigure change that gives the table the layout's shape and plan; nothing if it has both.
std::optional<Change> ConfigureChange(const TableInfo& table, const TableLayout& layout);

/// The job that writes rows of `layout` under `spec`.
LayoutJob MakeJob(const TableInfo& table, const TableLayout& layout, const PartitionSpec& spec);

EngineEnv MakeEngineEnv(Context& context, std::shared_ptr<Store> store);

}  // namespace esker
