#include "ops/maintain.h"

#include <arrow/memory_pool.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ops/open_table.h"
#include "ops/optimize.h"
#include "ops/retain.h"
#include "ops/trace_table.h"
#include "ops/vacuum.h"
#include "store/path.h"

namespace esker {
namespace {

constexpr int64_t kSettleMillis = kMillisPerHour;
constexpr int64_t kStopCheckMillis = 100;

/// A counter must be seen at zero for its first rise to show as one.
constexpr auto kRareCounters = std::to_array<std::string_view>(
    {"maintain_failures", "commit_conflicts", "retain_partitions_removed", "retain_files_removed",
     "retain_bytes_removed", "retain_rows_archived", "retain_batches_withdrawn",
     "vacuum_files_deleted", "vacuum_bytes_freed"});

double Seconds(int64_t millis) { return static_cast<double>(millis) / 1000; }

/// One table's turn. A step that fails stops no later one: each is safe by itself.
class Turn {
 public:
  Turn(Context& context, Warmer& warmer, const std::string& name)
      : context_(context), warmer_(warmer), upkeep_{.table = name} {}

  TableUpkeep Run() && {
    Span span("maintain");
    span.Set("esker.table", upkeep_.table);
    Attempt("open", [&]() -> Result<void> {
      table_ = ESKER_TRY(OpenTable(context_, upkeep_.table));
      TraceTable(context_, *table_, span);
      return {};
    });
    if (table_) {
      Attempt("retain", [&] { return RunRetain(); });
      Attempt("optimize", [&] { return RunOptimize(); });
      Attempt("vacuum", [&] { return RunVacuum(); });
    }
    if (upkeep_.failure) std::ignore = span.Finish<void>(std::unexpected(*upkeep_.failure));
    return std::move(upkeep_);
  }

 private:
  void Attempt(std::string_view step, const std::function<Result<void>()>& work) {
    if (!context_.CheckStop()) return;
    const Result<void> done = At(step, Catching(ErrorKind::kUnavailable, upkeep_.table, work));
    if (done || (done.error().kind == ErrorKind::kUnavailable && !context_.CheckStop())) return;
    if (upkeep_.failure) {
      upkeep_.notes.push_back(done.error().message);
    } else {
      upkeep_.failure = done.error();
    }
  }

  Result<void> RunRetain() {
    const RetainReport report = ESKER_TRY(Retain(context_, table_, {}));
    table_ = report.table;
    upkeep_.partitions_retired = std::ssize(report.partitions);
    upkeep_.files_removed += report.files_removed;
    std::ranges::copy(report.notes, std::back_inserter(upkeep_.notes));
    return {};
  }

  Result<void> RunOptimize() {
    const OptimizeOptions options{.settle_ms = kSettleMillis,
                                  .on_commit = std::bind_front(&Warmer::StartOnAdded, &warmer_)};
    const OptimizeReport report =
        ESKER_TRY(Optimize(context_, ESKER_TRY(table_->Refresh()), options));
    warmer_.Start(report.table);
    upkeep_.partitions_rewritten = report.partitions_rewritten;
    upkeep_.partitions_skipped = report.partitions_skipped;
    upkeep_.files_added = report.files_added;
    upkeep_.files_removed += report.files_removed;
    if (report.failure) return std::unexpected(*report.failure);
    return {};
  }

  Result<void> RunVacuum() {
    const VacuumReport report = ESKER_TRY(Vacuum(context_, upkeep_.table, {}));
    upkeep_.files_deleted = std::ssize(report.files);
    upkeep_.bytes_freed = report.bytes;
    std::ranges::copy(report.notes, std::back_inserter(upkeep_.notes));
    return {};
  }

  Context& context_;
  Warmer& warmer_;
  TableUpkeep upkeep_;
  TablePtr table_;
};

class Maintainer {
 public:
  Maintainer(Context& context, const std::vector<std::string>& names,
             const MaintainOptions& options)
      : context_(context), names_(names), options_(options), warmer_(context, options.warm) {}

  MaintainReport Run() && {
    MaintainReport report;
    while (context_.CheckStop()) {
      const int64_t began_ms = context_.clock().NowMillis();
      RunRound();
      if (!context_.CheckStop()) break;
      ++report.rounds;
      CountMetric("maintain_rounds", 1);
      if (!options_.every_ms) break;
      Rest(*options_.every_ms - std::max<int64_t>(0, context_.clock().NowMillis() - began_ms));
    }
    // Nothing else is left to hold up, and a single round would otherwise never warm anything.
    warmer_.Wait();
    Summarise(report);
    return report;
  }

 private:
  void RunRound() {
    std::map<std::string, std::string> tables;  // Each with the name that led to it.
    std::set<std::string> unlisted;
    for (const std::string& name : names_) {
      const auto found = Expand(name);
      if (!found && context_.CheckStop()) {
        unlisted.insert(name);
        Finish({.table = name, .failure = At("list", found).error()}, 0);
      }
      for (const std::string& table : found.value_or(std::vector<std::string>())) {
        tables.try_emplace(table, name);
      }
    }
    if (!context_.CheckStop()) return;
    std::erase_if(latest_, [&](const auto& entry) {
      const std::string& table = entry.first;
      const bool may_remain = std::ranges::any_of(unlisted, [&](const std::string& name) {
        return table == name || table.starts_with(name + ".");
      });
      if (may_remain || tables.contains(table)) return false;
      ForgetMetrics({{"table", table}});
      return true;
    });
    for (const auto& [table, name] : tables) RunTurn(table, name);
  }

  /// Names as the tables call themselves, so that none is taken twice and metrics agree.
  Result<std::vector<std::string>> Expand(const std::string& name) {
    if (!context_.settings().catalog.empty() && !name.contains('/')) {
      return Catching(ErrorKind::kUnavailable, name,
                      [&] { return ExpandNamespace(context_, name); });
    }
    std::string location = ESKER_TRY(ResolveLocation(name));
    return std::vector{std::move(location)};
  }

  void RunTurn(const std::string& table, const std::string& name) {
    if (!context_.CheckStop()) return;
    for (const std::string_view counter : kRareCounters)
      CountMetric(counter, 0, {{"table", table}});
    const int64_t began_ms = context_.clock().NowMillis();
    const TableUpkeep upkeep = Turn(context_, warmer_, table).Run();
    if (upkeep.failure && HasLeft(table, name)) {
      latest_.erase(table);
      ForgetMetrics({{"table", table}});
    } else if (upkeep.failure || context_.CheckStop()) {
      // A turn that was cut short says nothing of the table's health.
      Finish(upkeep, context_.clock().NowMillis() - began_ms);
    }
  }

  /// A table may be dropped from its namespace during a round.
  bool HasLeft(const std::string& table, const std::string& name) {
    const auto listed = Expand(name);
    return listed && !std::ranges::contains(*listed, table);
  }

  void Finish(const TableUpkeep& upkeep, int64_t took_ms) {
    const Attributes labels = {{"table", upkeep.table}};
    CountMetric("maintain_failures", upkeep.failure ? 1 : 0, labels);
    SetGauge("maintain_failing", upkeep.failure ? 1 : 0, labels);
    SetGauge("maintain_duration_seconds", Seconds(took_ms), labels);
    if (!upkeep.failure) {
      SetGauge("maintain_last_success_timestamp_seconds", Seconds(context_.clock().NowMillis()),
               labels);
    }
    if (options_.on_table) options_.on_table(upkeep);
    latest_[upkeep.table] = upkeep;
  }

  /// Gives back what the round used, and waits.
  void Rest(int64_t millis) {
    context_.TakeWarnings();
    arrow::default_memory_pool()->ReleaseUnused();
    malloc_trim(0);
    for (; millis > 0 && context_.CheckStop(); millis -= kStopCheckMillis) {
      context_.clock().Sleep(std::min(millis, kStopCheckMillis));
    }
  }

  void Summarise(MaintainReport& report) {
    for (auto& [name, upkeep] : latest_) report.tables.push_back(std::move(upkeep));
    const auto failed = [](const TableUpkeep& upkeep) { return upkeep.failure.has_value(); };
    const auto first = std::ranges::find_if(report.tables, failed);
    if (first == report.tables.end()) return;
    // The other tables were kept up, so the run as a whole was no wrong usage.
    const ErrorKind kind = first->failure->kind;
    report.failure = Error{
        kind == ErrorKind::kUsage ? ErrorKind::kInvalidInput : kind,
        std::format("{} of {} tables failed; {}: {}", std::ranges::count_if(report.tables, failed),
                    report.tables.size(), first->table, first->failure->message)};
  }

  Context& context_;
  const std::vector<std::string>& names_;
  const MaintainOptions& options_;
  Warmer warmer_;
  std::map<std::string, TableUpkeep> latest_;
};

}  // namespace

Json ToJson(const MaintainReport& report) {
  static constexpr auto kCounts = std::to_array<std::pair<const char*, int64_t TableUpkeep::*>>(
      {{"partitions_removed", &TableUpkeep::partitions_retired},
       {"partitions_rewritten", &TableUpkeep::partitions_rewritten},
       {"partitions_skipped", &TableUpkeep::partitions_skipped},
       {"files_added", &TableUpkeep::files_added},
       {"files_removed", &TableUpkeep::files_removed},
       {"files_deleted", &TableUpkeep::files_deleted},
       {"bytes_freed", &TableUpkeep::bytes_freed}});
  Json json = {{"rounds", report.rounds}};
  for (const auto& [key, count] : kCounts) {
    int64_t sum = 0;
    for (const TableUpkeep& upkeep : report.tables) sum += upkeep.*count;
    json[key] = sum;
  }
  Json tables = Json::array();
  for (const TableUpkeep& upkeep : report.tables) {
    Json table = {{"table", upkeep.table}};
    for (const auto& [key, count] : kCounts) table[key] = upkeep.*count;
    table["notes"] = upkeep.notes;
    if (upkeep.failure) {
      table["error_kind"] = ErrorKindName(upkeep.failure->kind);
      table["message"] = upkeep.failure->message;
    }
    tables.push_back(std::move(table));
  }
  json["tables"] = std::move(tables);
  return json;
}

Result<MaintainReport> Maintain(Context& context, const std::vector<std::string>& tables,
                                const MaintainOptions& options) {
  if (options.every_ms && *options.every_ms <= 0) {
    return Fail(ErrorKind::kUsage, "--every must be longer than 0");
  }
  return Maintainer(context, tables, options).Run();
}

}  // namespace esker
