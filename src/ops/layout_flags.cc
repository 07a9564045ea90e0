#include "ops/table_layout.h"
#include "plan/plan_text.h"

namespace esker {
namespace {

/// A flag's fault is wrong usage, not a faulty plan.
template <typename T>
Result<T> OfFlag(std::string_view flag, Result<T> result) {
  if (!result) result.error().kind = ErrorKind::kUsage;
  return At(flag, std::move(result));
}

}  // namespace

Result<LayoutRequest> ParseLayout(const LayoutFlags& flags) {
  LayoutRequest request;
  if (flags.plan_text) {
    if (flags.time || flags.grain || flags.sort || flags.z_order || flags.lookup) {
      return Fail(ErrorKind::kUsage,
                  "give --plan, or --time, --grain, --sort, --zorder and --lookup; not both");
    }
    request.plan = ESKER_TRY(At(flags.plan_name, ParsePlan(*flags.plan_text)));
    return request;
  }
  if (flags.sort && flags.z_order)
    return Fail(ErrorKind::kUsage, "give --sort or --zorder; not both");
  StoragePlan& plan = request.plan;
  if (flags.time || flags.grain) {
    plan.partition = {.strategy = PartitionStrategy::kRangeByTimeDimension, .field = flags.time};
  }
  if (flags.grain)
    plan.partition->granularity = ESKER_TRY(OfFlag("--grain", ParseGrain(*flags.grain)));
  if (flags.sort) request.sort = ESKER_TRY(OfFlag("--sort", ParseSortColumns(*flags.sort)));
  if (flags.z_order) {
    auto columns = ESKER_TRY(OfFlag("--zorder", ParseSortColumns(*flags.z_order)));
    plan.index = {IndexKind::kZOrder, std::move(columns)};
  }
  if (flags.lookup) {
    plan.lookup.emplace();
    for (SortColumn& column : ESKER_TRY(OfFlag("--lookup", ParseSortColumns(*flags.lookup)))) {
      plan.lookup->push_back(std::move(column.name));
    }
  }
  return request;
}

}  // namespace esker
