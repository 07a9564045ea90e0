#include "history.h"

#include <arrow/record_batch.h>

#include <deque>

#include "base/random.h"
#include "faulty_store.h"
#include "model.h"
#include "ops/export.h"
#include "ops/optimize.h"
#include "ops/retain.h"
#include "ops/scan.h"
#include "ops/vacuum.h"
#include "store/arrow_result.h"
#include "support/memory_store.h"
#include "table/commit.h"

namespace esker::simulation {
namespace {

/// No job needs nearly so many.
constexpr int64_t kMostCalls = 200'000;

constexpr int64_t kWeekMillis = 7 * kMillisPerDay;

class History {
 public:
  explicit History(const HistoryOptions& options) : options_(options) {
    network_.on_write = [this](Job& job, const std::string& path) {
      Judge(job, model_.CheckWrite(job, path));
    };
    network_.on_delete = [this](Job& job, const std::string& path) {
      Judge(job, model_.CheckDelete(job, path));
    };
    network_.on_call = [this](const Job& job, std::string_view call, std::string_view path) {
      if (++calls_ > kMostCalls) Misfire(job, "it never ends");
      if (options_.traced) Trace(job, std::format("  {} {}", call, path));
    };
    network_.on_fault = [this](const Job& job, std::string_view fault) {
      ++outcome_.tally[std::format("fault: {}", fault)];
      Trace(job, std::format("    FAULT: {}", fault));
    };
  }

  Outcome Run() && {
    // Most histories begin with a table; in the others, jobs race to create it.
    if (dice_.Percent(80)) RunAlone(JobKind::kAppend);
    if (dice_.Percent(35)) RunAlone(JobKind::kConfigure);
    network_.rates = {.call = dice_.OneOf({0, 1, 2}),
                      .commit = dice_.OneOf({0, 20, 50}),
                      .lag = dice_.OneOf({0, 30}),
                      .stall = dice_.OneOf({0, 0, 10})};
    for (int64_t rounds = dice_.OneOf({1, 2, 2, 3}); rounds > 0; --rounds) {
      for (int64_t jobs = 3 + dice_.Below(4); jobs > 0; --jobs) Start(AnyKind());
      scheduler_.RunRound();
      scheduler_.Sleep(kMillisPerHour * dice_.OneOf({0, 2, 24, 4 * 24, 8 * 24, 40 * 24}));
    }
    // Stalled jobs wake to find that vacuum has been, or is at work.
    if (network_.rates.stall > 0) Start(JobKind::kVacuum);
    network_.rates = {};
    scheduler_.RunRound();
    Settle();
    outcome_.tally["store calls"] = calls_;
    return std::move(outcome_);
  }

 private:
  /// Whatever went before, a run that nothing disturbs must finish the work.
  void Settle() {
    if (model_.versions().empty()) RunAlone(JobKind::kAppend);
    const Job& last = RunAlone(retention_ == "none" ? JobKind::kOptimize : JobKind::kRetain);
    if (last.kind == JobKind::kRetain) Judge(last, model_.CheckRetained(!evolves_));
    Judge(last, model_.CheckKeptVersions());
  }

  JobKind AnyKind() {
    using enum JobKind;
    const JobKind kind = dice_.OneOf({kAppend, kAppend, kAppend, kReplace, kOptimize, kOptimize,
                                      kRetain, kRetain, kVacuum, kVacuum, kScan});
    return kind == kRetain && retention_ == "none" ? kOptimize : kind;
  }

  const Job& RunAlone(JobKind kind) {
    Job& job = NewJob(kind);
    Perform(job, /*alone=*/true);
    return job;
  }

  void Start(JobKind kind) {
    scheduler_.Spawn([this, &job = NewJob(kind)] { Perform(job, /*alone=*/false); });
  }

  Job& NewJob(JobKind kind) {
    return jobs_.emplace_back(Job{.number = static_cast<int>(jobs_.size()), .kind = kind});
  }

  void Perform(Job& job, bool alone) {
    job.started_ms = scheduler_.NowMillis();
    const bool had_table = !model_.versions().empty();
    const int64_t vacuumed = model_.files_vacuumed();
    Trace(job, "starts");
    Context context({.threads = 0}, Plant(options_.bug, MakeFaultyStore(network_, job)),
                    scheduler_);
    const auto done =
        Catching(ErrorKind::kCorrupt, "thrown", [&] { return Command(context, job); });
    if (job.crashed) return;
    if (done) {
      ++outcome_.tally[std::format("done: {}", job.name())];
      return Trace(job, "succeeds");
    }
    const ErrorKind kind = done.error().kind;
    const std::string text = std::format("{}: {}", ErrorKindName(kind), done.error().message);
    ++outcome_.tally[std::format("failed: {}", ErrorKindName(kind))];
    Trace(job, "fails with " + text);
    if (job.exports() && kind != ErrorKind::kCommitUnknown) {
      job.said_unchanged = true;
      if (job.committed) Judge(job, Fail(ErrorKind::kCorrupt, "it landed, but said {}", text));
    }
    const bool files_went = model_.files_vacuumed() > vacuumed;
    const bool explained =
        ((kind == ErrorKind::kUnavailable || kind == ErrorKind::kCommitUnknown) &&
         (job.met_fault || files_went)) ||
        (kind == ErrorKind::kConflict && !alone) ||
        (kind == ErrorKind::kNotFound && (!had_table || job.table == kArchive || files_went)) ||
        (evolves_ && job.exports() &&
         (kind == ErrorKind::kPartitionSpecDrift || (kind == ErrorKind::kUsage && job.day)));
    if (!explained) Misfire(job, text);
  }

  Result<void> Command(Context& context, Job& job) {
    switch (job.kind) {
      case JobKind::kAppend:
      case JobKind::kReplace:
        return RunExport(context, job);
      case JobKind::kOptimize:
        return RunOptimize(context);
      case JobKind::kRetain:
        return RunRetain(context);
      case JobKind::kVacuum:
        return RunVacuum(context, job);
      case JobKind::kScan:
        return RunScan(context, job);
      case JobKind::kConfigure:
        return RunConfigure(context);
    }
    std::unreachable();
  }

  Result<TablePtr> Open(Context& context) const {
    return Plant(options_.bug, ESKER_TRY(OpenTable(context, kTable)));
  }

  /// Today, which grows, or a day that retention is due to take.
  int64_t AnyDay() { return (scheduler_.NowMillis() / kMillisPerDay) - dice_.OneOf({0, 2, 2}); }

  void ChooseRows(Job& job) {
    // A scheduler that never heard of a batch's success sends it again.
    for (const Job& earlier : jobs_) {
      if (earlier.kind != job.kind || earlier.batch_id.empty() || !dice_.Percent(40)) continue;
      job.rows = earlier.rows;
      job.day = earlier.day;
      job.batch_id = earlier.batch_id;
      return;
    }
    if (job.kind == JobKind::kReplace) job.day = AnyDay();
    for (int64_t rows = 1 + dice_.Below(4); rows > 0; --rows) {
      job.rows.insert(((job.day ? *job.day : AnyDay()) * kIdsPerDay) + rows_made_++);
    }
    if (dice_.Percent(50)) job.batch_id = std::format("batch-{}", job.number);
  }

  Result<void> RunExport(Context& context, Job& job) {
    ChooseRows(job);
    const bool evolves = evolves_ && !job.day && dice_.Percent(30);
    const std::string plan = std::format("partition: {{field: time, retention: {}{}}}", retention_,
                                         evolves ? ", granularity: month" : "");
    ExportOptions options{.layout = ESKER_TRY(ParseLayout({.plan_text = plan}))};
    options.layout.evolve = evolves;
    if (job.day) options.replace_where = OnDay(*job.day);
    if (!job.batch_id.empty()) options.batch_id = job.batch_id;
    // The columns are part of what a batch is.
    const auto input = MakeInput(job.rows, /*wider=*/*job.rows.begin() % 7 == 6);
    const TablePtr table = ESKER_TRY(OpenOrBeginTable(context, kTable, new_table_));
    const auto report = ESKER_TRY(Export(context, Plant(options_.bug, table), *input, options));
    if (!job.crashed) Judge(job, model_.CheckExported(job, report.already_committed));
    return {};
  }

  Result<void> RunOptimize(Context& context) {
    OptimizeOptions options{.full = dice_.Percent(50)};
    if (dice_.Percent(25)) options.layout = ESKER_TRY(ParseLayout({.sort = "user"}));
    const OptimizeReport report = ESKER_TRY(Optimize(context, ESKER_TRY(Open(context)), options));
    outcome_.tally["files rewritten"] += report.files_removed;
    if (report.failure) return std::unexpected(*report.failure);
    return {};
  }

  Result<void> RunRetain(Context& context) {
    const RetainReport report = ESKER_TRY(Retain(context, ESKER_TRY(Open(context)), {}));
    outcome_.tally["files retired by " + report.action] += report.files_removed;
    return {};
  }

  Result<void> RunVacuum(Context& context, Job& job) {
    if (retention_.contains("archive") && dice_.Percent(25)) job.table = kArchive;
    job.older_than_ms = dice_.OneOf<int64_t>({0, kMillisPerHour, kWeekMillis});
    const VacuumReport report =
        ESKER_TRY(Vacuum(context, job.table, {.older_than_ms = job.older_than_ms, .force = true}));
    outcome_.tally["files vacuumed"] += std::ssize(report.files);
    return {};
  }

  Result<void> RunScan(Context& context, Job& job) {
    const size_t first = std::max<size_t>(model_.versions().size(), 1) - 1;
    if (dice_.Percent(40)) job.day = AnyDay();
    const auto scan =
        ESKER_TRY(Scan::Open(context, kTable, {.where = job.day ? OnDay(*job.day) : ""}));
    const size_t last = model_.versions().size() - 1;
    const auto reader = scan->ToArrowReader();
    while (const BatchPtr batch = ESKER_TRY(FromArrow(reader->Next(), ErrorKind::kCorrupt, "scan")))
      ESKER_TRY(AddRows(*batch, job.rows));
    Judge(job, model_.CheckScan(job, first, last));
    return {};
  }

  /// Settings that bring checkpoints and the cleaning of logs within a short history.
  Result<void> RunConfigure(Context& context) {
    Change change{.operation = Operation::kConfigure};
    if (options_.format == "delta") {
      change.properties = {{"delta.checkpointInterval", dice_.OneOf({"2", "4"})},
                           {"delta.logRetentionDuration", "interval 2 days"}};
    } else {
      change.properties = {
          {"write.metadata.previous-versions-max", dice_.OneOf({"1", "3"})},
          {"write.metadata.delete-after-commit.enabled", dice_.OneOf({"true", "false"})},
          {"commit.manifest.min-count-to-merge", "2"}};
    }
    ESKER_TRY(Commit(ESKER_TRY(Open(context)), std::move(change), {}));
    return {};
  }

  void Judge(const Job& job, const Result<void>& check) {
    if (check) return;
    Trace(job, "DAMAGE: " + check.error().message);
    if (outcome_.damage.empty()) outcome_.damage = Label(job) + check.error().message;
  }

  void Misfire(const Job& job, const std::string& text) {
    Trace(job, "MISFIRE: " + text);
    if (outcome_.misfire.empty()) outcome_.misfire = Label(job) + text;
    if (calls_ > kMostCalls) jobs_[job.number].crashed = true;
  }

  static std::string Label(const Job& job) {
    return std::format("{} {}: ", job.name(), job.number);
  }

  void Trace(const Job& job, std::string_view text) {
    if (!options_.traced) return;
    const std::string now = FormatValue(scheduler_.NowMillis() * 1000, {TypeId::kTimestamp});
    outcome_.trace += std::format("{:26} {:>14}{}\n", now, Label(job), text);
  }

  NewTableOptions ChooseFormat() {
    if (options_.format == "delta") return {.format = options_.format};
    return {.format = options_.format, .format_version = dice_.OneOf({2, 3})};
  }

  const HistoryOptions& options_;
  Dice dice_{options_.seed};
  const NewTableOptions new_table_ = ChooseFormat();
  const std::string retention_ = dice_.OneOf<std::string>(
      {"none", std::format("{{keep: {}, unit: day}}", kKeepDays),
       std::format("{{keep: {}, unit: day, action: archive}}", kKeepDays)});
  const bool evolves_ = options_.format == "iceberg" && dice_.Percent(15);

  Scheduler scheduler_{dice_, dice_.OneOf({3, 15, 60})};
  Network network_{dice_, scheduler_, std::make_shared<MemoryStore>(scheduler_)};
  Context observer_{{.threads = 0}, network_.store, scheduler_};
  Model model_{observer_, retention_.contains("archive")};
  std::deque<Job> jobs_;
  int64_t rows_made_ = 0;
  int64_t calls_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome RunHistory(const HistoryOptions& options) {
  SeedRandomness(~options.seed);
  return History(options).Run();
}

}  // namespace esker::simulation
