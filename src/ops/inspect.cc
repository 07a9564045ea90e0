#include "ops/inspect.h"

#include <algorithm>
#include <set>

#include "engine/file_mark.h"
#include "ops/inspect_keys.h"
#include "ops/optimize.h"
#include "ops/partitioning.h"
#include "ops/trace_table.h"
#include "plan/calendar.h"

namespace esker {
namespace {

/// Orders files, and what is said about them, by partition.
constexpr auto kByPartition = [](int spec_a, const PartitionValues& a, int spec_b,
                                 const PartitionValues& b) {
  return spec_a != spec_b ? spec_a < spec_b : PartitionLess()(a, b);
};

int64_t CountRuns(std::span<const DataFile> files) {
  std::set<uint64_t> runs;
  int64_t unmarked = 0;
  for (const DataFile& file : files) {
    if (const auto mark = ReadMark(file.path)) {
      runs.insert(mark->run);
    } else {
      ++unmarked;
    }
  }
  return unmarked + std::ssize(runs);
}

/// A delete file's rows are shared out among the data files that it applies to.
class DeletedRows {
 public:
  explicit DeletedRows(std::span<const DataFile> files) {
    for (const DataFile& file : files) {
      for (const auto& deletes : file.deletes) covered_[deletes->path] += file.rows.value_or(0);
    }
  }

  [[nodiscard]] double In(const DataFile& file) const {
    const auto stored = static_cast<double>(file.rows.value_or(0));
    double rows = 0;
    for (const auto& deletes : file.deletes) {
      const double share = deletes->kind == DeleteKind::kVector
                               ? 1
                               : stored / std::max<int64_t>(covered_.at(deletes->path), 1);
      rows += share * deletes->rows;
    }
    return std::min(rows, stored);
  }

 private:
  std::map<std::string_view, int64_t> covered_;
};

/// `derived` is the grain of a date that stands for a longer granule.
std::optional<std::pair<int64_t, int64_t>> DaysOf(const PartitionField& field, const Value& value,
                                                  Grain derived) {
  const auto* units = std::get_if<int64_t>(&value);
  if (units == nullptr || *units < INT32_MIN || *units > INT32_MAX) return std::nullopt;
  const auto granule = [](int64_t day, Grain grain, int64_t count) {
    return std::pair(AddGranules(day, grain, count), AddGranules(day, grain, count + 1));
  };
  switch (field.transform.kind) {
    case TransformKind::kYear:
      return granule(0, Grain::kYear, *units);
    case TransformKind::kMonth:
      return granule(0, Grain::kMonth, *units);
    case TransformKind::kDay:
      return granule(*units, Grain::kDay, 0);
    case TransformKind::kHour:
      return granule(FloorDiv(*units, 24), Grain::kDay, 0);
    default:
      if (field.type.id != TypeId::kDate) return std::nullopt;
      return granule(*units, derived, 0);
  }
}

class Inspector {
 public:
  Inspector(Context& context, TablePtr table) : context_(context), info_(table->info()) {
    report_.table = std::move(table);
  }

  Result<Inspection> Run() && {
    ReadLayout();
    report_.snapshots = ESKER_TRY(table().History());
    files_ = ESKER_TRY(table().ListFiles({.stats_for = keys_})).files;
    std::ranges::stable_sort(files_, [](const DataFile& a, const DataFile& b) {
      return kByPartition(a.spec_id, a.partition, b.spec_id, b.partition);
    });
    KeyProfile profile = ESKER_TRY(ProfileKeys(context_, table(), files_, keys_));
    report_.lookups = std::move(profile.lookups);
    DescribePartitions(profile.ranges);
    ESKER_TRY(AskOptimize());
    return std::move(report_);
  }

 private:
  [[nodiscard]] const Table& table() const { return *report_.table; }

  /// A table that we could not write has no layout to resolve, but still has its own order.
  void ReadLayout() {
    order_ = {.fields = info_.shape.sort_order.fields};
    if (const auto layout = ResolveLayout(context_, table(), {});
        layout && layout->order_declared) {
      order_ = layout->order;
    }
    plan_ = StoredPlan(info_).value_or(std::nullopt);
    if (const auto time = ActualTimePartitioning(info_, plan_); time && time->grain) {
      grain_ = *time->grain;
    }
    for (const SortField& field : order_.fields) {
      const Field* column = FindField(info_.shape.schema, field.source_id);
      if (column != nullptr && IsOrderable(column->type.id) &&
          !std::ranges::contains(keys_, column->id)) {
        keys_.push_back(column->id);
      }
    }
    report_.partition_spec = DescribeSpec(info_.shape.spec, info_.shape.schema);
    report_.sort_order = DescribeOrder(order_, info_.shape.schema);
  }

  void DescribePartitions(const std::vector<std::vector<KeyRange>>& ranges) {
    const DeletedRows deleted(files_);
    report_.rows = 0;
    const auto together = [](const DataFile& a, const DataFile& b) {
      return !kByPartition(a.spec_id, a.partition, b.spec_id, b.partition);
    };
    for (const auto files : files_ | std::views::chunk_by(together)) {
      PartitionHealth& partition = report_.partitions.emplace_back(Describe(files, deleted));
      for (int i = 0; i < std::ssize(files); ++i) {
        for (KeyRange range : ranges[&files[i] - files_.data()]) {
          range.file = i;
          partition.key_ranges.push_back(range);
        }
      }
      report_.files += std::ssize(files);
      report_.bytes += partition.bytes;
      AddRows(report_.rows, partition.rows);
    }
  }

  static void AddRows(std::optional<int64_t>& total, std::optional<int64_t> rows) {
    total = total && rows ? std::optional(*total + *rows) : std::nullopt;
  }

  [[nodiscard]] PartitionHealth Describe(std::span<const DataFile> files,
                                         const DeletedRows& deleted) const {
    const PartitionSpec& spec = info_.specs.at(files[0].spec_id);
    PartitionHealth partition{.name = DescribePartition(spec, files[0].partition),
                              .spec_id = spec.id,
                              .values = files[0].partition,
                              .rows = 0,
                              .runs = CountRuns(files)};
    double stored = 0;
    for (const DataFile& file : files) {
      partition.file_bytes.push_back(file.bytes);
      partition.bytes += file.bytes;
      AddRows(partition.rows, file.rows);
      stored += file.rows.value_or(0);
      partition.deleted_share += deleted.In(file);
    }
    if (stored > 0) partition.deleted_share /= stored;
    if (!keys_.empty()) {
      partition.overlap =
          OverlapShare(files, std::span(keys_).first(order_.z_order ? keys_.size() : 1));
    }
    if (const auto time = TimeFieldOf(spec, info_, plan_)) {
      const Grain grain = spec.id == info_.shape.spec.id ? grain_ : Grain::kDay;
      partition.days = DaysOf(spec.fields[*time], partition.values[*time], grain);
    }
    return partition;
  }

  Result<void> AskOptimize() {
    const auto plan = Optimize(context_, report_.table, {.dry_run = true});
    if (!plan) {
      const ErrorKind kind = plan.error().kind;
      if (kind != ErrorKind::kUnsupported && kind != ErrorKind::kInvalidPlan) {
        return std::unexpected(plan.error());
      }
      report_.optimize_refusal = plan.error().message;
      return {};
    }
    for (const PartitionOutcome& outcome : plan->partitions) {
      const auto partition = std::ranges::partition_point(report_.partitions, [&](const auto& p) {
        return kByPartition(p.spec_id, p.values, outcome.spec_id, outcome.values);
      });
      if (partition == report_.partitions.end()) continue;
      partition->reason = outcome.reason;
      if (outcome.files == 0) continue;
      partition->action = outcome.action;
      ++report_.partitions_to_rewrite;
      report_.files_to_rewrite += outcome.files;
      report_.bytes_to_rewrite += outcome.bytes;
    }
    return {};
  }

  Context& context_;
  const TableInfo& info_;
  Inspection report_;
  RowOrder order_;
  std::optional<StoragePlan> plan_;
  Grain grain_ = Grain::kDay;
  std::vector<int> keys_;
  std::vector<DataFile> files_;
};

}  // namespace

Result<Inspection> Inspect(Context& context, TablePtr table) {
  Span span("inspect");
  TraceTable(context, *table, span);
  return span.Finish(Inspector(context, std::move(table)).Run());
}

}  // namespace esker
