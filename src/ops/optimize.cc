#include "ops/optimize.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/telemetry.h"
#include "engine/read/table_reader.h"
#include "ops/optimize_planner.h"
#include "ops/rewrite_runner.h"
#include "ops/trace_table.h"
#include "table/commit.h"

namespace esker {
namespace {

/// How often a partition is planned again after losing to another writer.
constexpr int kMostRounds = 5;

/// The spec's id, then the partition's values.
PartitionValues KeyOf(int spec_id, PartitionValues values) {
  values.insert(values.begin(), int64_t{spec_id});
  return values;
}

class Optimizer {
 public:
  Optimizer(Context& context, TablePtr table, const OptimizeOptions& options)
      : context_(context), options_(options) {
    report_.table = std::move(table);
    report_.dry_run = options.dry_run;
  }

  Result<OptimizeReport> Run(Span& span) && {
    TraceTable(context_, table(), span);
    if (options_.merge_only && options_.full) {
      return Fail(ErrorKind::kUsage, "give --full or --merge-only; not both");
    }
    ESKER_TRY(table().CheckWritable(Operation::kRewrite));
    TableLayout layout = ESKER_TRY(ResolveLayout(context_, table(), options_.layout));
    ESKER_TRY(ParseWhere());
    report_.partition_spec = DescribeSpec(layout.shape.spec, layout.shape.schema);
    report_.sort_order = DescribeOrder(layout.order, layout.shape.schema);
    TraceLayout(table().info(), layout, span);

    if (options_.dry_run) {
      for (PlannedPartition& plan : ESKER_TRY(Plan(layout, options_))) {
        report_.files_removed += plan.outcome.files;
        report_.bytes_removed += plan.outcome.bytes;
        Record(plan.outcome);
      }
      return Summarise();
    }
    if (auto change = ConfigureChange(table().info(), layout)) {
      report_.table = ESKER_TRY(Commit(report_.table, *std::move(change), {})).table;
      layout = ESKER_TRY(ResolveLayout(context_, table(), {}));
    }
    Execute(ESKER_TRY(Plan(layout, options_)));
    for (int round = 1; round < kMostRounds && !again_.empty() && context_.CheckStop(); ++round) {
      const auto done = PlanAgain();
      if (!done) report_.failure = done.error();
      if (!done) break;
    }
    return Summarise();
  }

 private:
  [[nodiscard]] const Table& table() const { return *report_.table; }

  [[nodiscard]] Result<Predicate> ParseWhere() const {
    return At("--where", ParsePredicate(options_.where, table().info().shape.schema));
  }

  Result<std::vector<PlannedPartition>> Plan(
      const TableLayout& layout, const OptimizeOptions& options,
      const std::function<bool(const DataFile&)>& skip = {}) {
    const TableInfo& info = table().info();
    const Predicate where = ESKER_TRY(ParseWhere());
    // Not pruned by the filter: a partition is planned whole or not at all.
    FileListing listing =
        ESKER_TRY(table().ListFiles({{}, PlannerStatsFields(info, layout, where)}));
    if (skip) std::erase_if(listing.files, skip);
    const PlannerProbes probes{
        .footer_order = [&](const DataFile& file) -> Result<std::vector<SortField>> {
          opened_.insert(file.path);
          return ESKER_TRY(ReadFileLayout(table().env().store, info, file)).sorted_by;
        },
        .history_has_equality_deletes = [&] { return table().HistoryHasEqualityDeletes(); }};
    return PlanOptimize(info, layout, std::move(listing.files), where, options,
                        context_.NowMillis(), probes);
  }

  /// Takes the partitions that lost a race, and those that moved rows arrived in.
  Result<void> PlanAgain() {
    const auto wanted = std::exchange(again_, {});
    report_.table = ESKER_TRY(table().Refresh());
    ESKER_TRY(table().CheckWritable(Operation::kRewrite));
    const TableLayout layout = ESKER_TRY(ResolveLayout(context_, table(), {}));
    std::vector<PlannedPartition> plans;
    for (const bool full : {false, true}) {
      if (!std::ranges::contains(wanted, full, [](const auto& entry) { return entry.second; }))
        continue;
      OptimizeOptions options = options_;
      options.full = full;
      auto some = ESKER_TRY(Plan(layout, options, [&](const DataFile& file) {
        const auto found = wanted.find(KeyOf(file.spec_id, file.partition));
        return found == wanted.end() || found->second != full;
      }));
      std::ranges::move(some, std::back_inserter(plans));
    }
    // One that has gone, or that the other writer has put right, has not failed.
    for (const auto& [key, full] : wanted) {
      const auto known = place_.find(key);
      if (known == place_.end()) continue;
      std::optional<Error>& failure = report_.partitions[known->second].failure;
      if (failure && failure->kind == ErrorKind::kConflict) failure.reset();
    }
    Execute(std::move(plans));
    return {};
  }

  void Execute(std::vector<PlannedPartition> plans) {
    std::vector<const RewriteTask*> tasks;
    for (const PlannedPartition& plan : plans) {
      for (const RewriteTask& task : plan.tasks) tasks.push_back(&task);
    }
    const TablePtr base = report_.table;
    const RewriteResults results = RunAndCommit(context_, base, tasks, options_);
    report_.table = results.latest;
    auto result = results.committed.begin();
    for (PlannedPartition& plan : plans) {
      PartitionOutcome& outcome = plan.outcome;
      outcome.files = outcome.bytes = 0;
      for (const RewriteTask& task : plan.tasks) Account(task, *result++, outcome);
      Record(outcome);
    }
  }

  void Account(const RewriteTask& task, const Result<std::vector<DataFile>>& added,
               PartitionOutcome& outcome) {
    for (const DataFile& file : task.inputs) opened_.insert(file.path);
    if (!added) {
      outcome.failure = added.error();
      if (added.error().kind == ErrorKind::kConflict) {
        again_[KeyOf(outcome.spec_id, outcome.values)] = options_.full;
      }
      return;
    }
    for (const DataFile& file : task.inputs) {
      ++outcome.files;
      ++report_.files_removed;
      outcome.bytes += file.bytes;
      report_.bytes_removed += file.bytes;
    }
    for (const DataFile& file : *added) {
      ++report_.files_added;
      report_.bytes_added += file.bytes;
      report_.rows += *file.rows;
      if (!task.job.partition) again_.try_emplace(KeyOf(file.spec_id, file.partition), false);
    }
  }

  /// A partition has one entry, however many rounds it took.
  void Record(const PartitionOutcome& outcome) {
    const auto [known, is_new] =
        place_.try_emplace(KeyOf(outcome.spec_id, outcome.values), report_.partitions.size());
    if (is_new) {
      report_.partitions.push_back(outcome);
      return;
    }
    PartitionOutcome& earlier = report_.partitions[known->second];
    if (earlier.files == 0) {
      earlier = outcome;
      return;
    }
    earlier.files += outcome.files;
    earlier.bytes += outcome.bytes;
    earlier.failure = outcome.failure;
  }

  OptimizeReport Summarise() {
    report_.files_read = std::ssize(opened_);
    for (const PartitionOutcome& outcome : report_.partitions) {
      if (outcome.failure) {
        ++report_.partitions_failed;
        if (!report_.failure) {
          report_.failure = At(outcome.name.empty() ? table().info().name : outcome.name,
                               Result<void>(std::unexpected(*outcome.failure)))
                                .error();
        }
      } else {
        ++(outcome.files > 0 ? report_.partitions_rewritten : report_.partitions_skipped);
      }
    }
    const auto count = [&](std::string_view metric, int64_t amount) {
      if (options_.dry_run) return;
      CountMetric(metric, static_cast<double>(amount), {{"table", table().info().name}});
    };
    count("optimize_partitions_rewritten", report_.partitions_rewritten);
    count("optimize_partitions_skipped", report_.partitions_skipped);
    count("optimize_partitions_failed", report_.partitions_failed);
    count("optimize_files_added", report_.files_added);
    count("optimize_files_removed", report_.files_removed);
    count("optimize_bytes_added", report_.bytes_added);
    return std::move(report_);
  }

  Context& context_;
  const OptimizeOptions& options_;
  OptimizeReport report_;
  std::map<PartitionValues, size_t, PartitionLess> place_;  ///< In the report's partitions.
  std::map<PartitionValues, bool, PartitionLess> again_;    ///< To plan again, and whether in full.
  std::set<std::string> opened_;
};

}  // namespace

Json ToJson(const OptimizeReport& report) {
  Json partitions = Json::array();
  for (const PartitionOutcome& outcome : report.partitions) {
    partitions.push_back({{"partition", outcome.name},
                          {"action", outcome.action},
                          {"reason", outcome.reason},
                          {"files", outcome.files},
                          {"bytes", outcome.bytes}});
    if (outcome.failure) partitions.back()["error"] = outcome.failure->message;
  }
  return {{"table", report.table->info().name},
          {"dry_run", report.dry_run},
          {"partition_spec", report.partition_spec},
          {"sort_order", report.sort_order},
          {"partitions_rewritten", report.partitions_rewritten},
          {"partitions_skipped", report.partitions_skipped},
          {"partitions_failed", report.partitions_failed},
          {"files_added", report.files_added},
          {"files_removed", report.files_removed},
          {"bytes_added", report.bytes_added},
          {"bytes_removed", report.bytes_removed},
          {"rows", report.rows},
          {"files_read", report.files_read},
          {"partitions", std::move(partitions)}};
}

Result<OptimizeReport> Optimize(Context& context, TablePtr table, const OptimizeOptions& options) {
  Span span("optimize");
  auto report = Optimizer(context, std::move(table), options).Run(span);
  if (report && report->failure) std::ignore = span.Finish<void>(std::unexpected(*report->failure));
  return span.Finish(std::move(report));
}

}  // namespace esker
