#include "ops/retain.h"

#include <algorithm>

#include "base/random.h"
#include "ops/archive.h"
#include "ops/archive_state.h"
#include "ops/expired_partitions.h"
#include "ops/open_table.h"
#include "ops/trace_table.h"
#include "plan/plan_text.h"
#include "table/commit.h"

namespace esker {
namespace {

using Step = ArchiveState::Step;

/// A batch's files are listed in a table property, which every reader loads.
constexpr size_t kMostFilesInBatch = 1000;

/// Races lost and batches withdrawn since any retain last got on.
constexpr int kMostSetbacks = 20;
constexpr int64_t kMaxBackoffMillis = 200;

std::string PropertyOf(const Table& table, std::string_view key) {
  const auto found = table.info().properties.find(std::string(key));
  return found == table.info().properties.end() ? "" : found->second;
}

/// Going on would repeat the step for ever.
std::unexpected<Error> KeepsNoProperty(std::string_view table) {
  return Fail(ErrorKind::kUnsupported,
              "{} has lost a property that was just committed, so archiving cannot go on", table);
}

bool SamePartition(const DataFile& a, const DataFile& b) {
  return a.spec_id == b.spec_id && !PartitionLess()(a.partition, b.partition) &&
         !PartitionLess()(b.partition, a.partition);
}

/// The first of `files`, ending with a whole partition unless one alone is too many.
std::span<const DataFile> FirstBatch(std::span<const DataFile> files) {
  if (files.size() <= kMostFilesInBatch) return files;
  size_t count = kMostFilesInBatch;
  while (count > 0 && SamePartition(files[count - 1], files[count])) --count;
  return files.first(count == 0 ? kMostFilesInBatch : count);
}

/// Looks at the newest version, takes the one step that it calls for, and looks again. All that it
/// acts on is in the tables, so it makes no difference who took the step before.
class Retainer {
 public:
  Retainer(Context& context, TablePtr table, const RetainOptions& options)
      : context_(context), options_(options), now_ms_(context.NowMillis()) {
    report_.table = std::move(table);
    report_.dry_run = options.dry_run;
  }

  Result<RetainReport> Run(Span& span) && {
    TraceTable(context_, table(), span);
    if (options_.archive_to == "") return Fail(ErrorKind::kUsage, "--archive-to needs a table");
    ESKER_TRY(StoreGivenPlan(span));
    while (!done_) {
      ESKER_TRY(context_.CheckStop());
      const Result<void> stepped = TakeStep();
      if (stepped) continue;
      if (stepped.error().kind != ErrorKind::kConflict || ++setbacks_ >= kMostSetbacks) {
        return std::unexpected(stepped.error());
      }
      context_.clock().Sleep(static_cast<int64_t>(RandomBits() % kMaxBackoffMillis));
    }
    return std::move(report_);
  }

 private:
  [[nodiscard]] const Table& table() const { return *report_.table; }
  [[nodiscard]] const TableInfo& info() const { return table().info(); }
  [[nodiscard]] bool archives() const {
    return retention_ && retention_->action == RetentionAction::kArchive;
  }

  Result<void> StoreGivenPlan(Span& span) {
    if (options_.layout.plan == StoragePlan() && options_.layout.sort.empty()) return {};
    const TableLayout layout = ESKER_TRY(ResolveLayout(context_, table(), options_.layout));
    TraceLayout(info(), layout, span);
    given_plan_ = layout.plan;
    ESKER_TRY(ReadRetention());
    std::optional<Change> change = ConfigureChange(info(), layout);
    if (change && !options_.dry_run) {
      report_.table = ESKER_TRY(Commit(report_.table, *std::move(change), {})).table;
    }
    if (!options_.dry_run) given_plan_.reset();
    return {};
  }

  Result<void> ReadRetention() {
    plan_ = given_plan_ ? given_plan_ : ESKER_TRY(StoredPlan(info()));
    retention_ = ESKER_TRY(RetentionOf(info(), plan_, now_ms_));
    state_ = ESKER_TRY(ReadArchiveState(info()));
    has_archived_ |= archives() || state_.step != Step::kIdle;
    if (options_.archive_to && !has_archived_) {
      return Fail(ErrorKind::kUsage,
                  "--archive-to needs a plan whose retention has `action: archive`");
    }
    report_.action = retention_ ? RetentionActionName(retention_->action) : "none";
    report_.cutoff = retention_ ? DayText(retention_->cutoff_day) : "";
    report_.archive = archives() ? ESKER_TRY(WantedArchive()) : "";
    return retention_ ? table().CheckWritable(Operation::kDelete) : Result<void>();
  }

  Result<void> TakeStep() {
    report_.table = ESKER_TRY(table().Refresh());
    ESKER_TRY(ReadRetention());
    const std::vector<DataFile> expired = ESKER_TRY(ListExpired());
    if (expired.size() < fewest_expired_) setbacks_ = 0;
    fewest_expired_ = std::min(fewest_expired_, expired.size());
    if (options_.dry_run) {
      Record(expired);
      done_ = true;
      return {};
    }
    if (ESKER_TRY(HasBatchOfOriginal())) return ForgetBatchOfOriginal();
    if (state_.step == Step::kPending) return Advance(expired);
    if (state_.step == Step::kWithdrawn) return FinishWithdrawal();
    if (state_.step == Step::kDropped) ESKER_TRY(ConfirmCopy());
    if (archives()) return Claim(expired);
    if (!expired.empty()) ESKER_TRY(Publish(expired, std::nullopt));
    done_ = true;
    return {};
  }

  Result<std::vector<DataFile>> ListExpired() {
    if (!retention_) return std::vector<DataFile>();
    FileListing listing =
        ESKER_TRY(table().ListFiles({.stats_for = std::vector{retention_->expired.field_id}}));
    ExpiredPartitions found = FindExpired(info(), plan_, *retention_, std::move(listing.files));
    report_.notes = std::move(found.notes);
    // Where this table is itself an archive, a copy that may yet be withdrawn has to stay.
    const FileSet held = ESKER_TRY(FilesHeldByArchiving(info()));
    std::erase_if(found.files, [&](const DataFile& file) {
      return held.Contains(info(), file) && !state_.files.Contains(info(), file);
    });
    return std::move(found.files);
  }

  [[nodiscard]] Result<std::string> Sibling() const {
    if (info().name.starts_with("s3://") && !info().name.substr(5).contains('/')) {
      return Fail(ErrorKind::kUsage, "{} is a whole bucket; name its archive with --archive-to",
                  info().name);
    }
    return info().name + "_archive";
  }

  [[nodiscard]] Result<std::string> RecordedArchive() const {
    if (state_.to.empty()) return Sibling();
    if (!state_.to.contains('/') && context_.settings().catalog.empty()) {
      return Fail(ErrorKind::kUsage, "the archive of {} is {}, which needs --catalog", info().name,
                  state_.to);
    }
    return state_.to;
  }

  [[nodiscard]] Result<std::string> WantedArchive() const {
    if (options_.archive_to) return *options_.archive_to;
    if (state_.to.empty() || state_.from == info().location) return RecordedArchive();
    // A copy would put the original's rows into the original's archive a second time.
    return Fail(ErrorKind::kUsage,
                "{} was copied or moved from {}, whose archive is {}; name its own with "
                "--archive-to",
                info().name, state_.from, state_.to);
  }

  /// The archive of the batch under way, read after the table was. Null if it has gone.
  [[nodiscard]] Result<TablePtr> FindRecordedArchive() const {
    return FindTable(context_, ESKER_TRY(RecordedArchive()));
  }

  /// The same, or else where the user says that it now is.
  [[nodiscard]] Result<TablePtr> FindArchiveAnywhere() const {
    TablePtr recorded = ESKER_TRY(FindRecordedArchive());
    if (recorded || !options_.archive_to) return recorded;
    return FindTable(context_, *options_.archive_to);
  }

  [[nodiscard]] std::unexpected<Error> ArchiveHasGone() const {
    return Fail(ErrorKind::kNotFound,
                "the archive {} of {} has gone; say with --archive-to where it is now, or where to "
                "begin a new one",
                RecordedArchive().value_or(state_.to), info().name);
  }

  /// A copy of a table shares the original's archive, whose batches are not its to decide.
  [[nodiscard]] Result<bool> HasBatchOfOriginal() const {
    if (state_.step == Step::kIdle || state_.to.empty() || state_.from == info().location) {
      return false;
    }
    return ESKER_TRY(FindTable(context_, state_.from)) != nullptr;
  }

  /// The archive may have been copied too, with the batch in it.
  Result<void> ForgetBatchOfOriginal() {
    const TablePtr own =
        options_.archive_to ? ESKER_TRY(FindTable(context_, *options_.archive_to)) : nullptr;
    const TablePtr shared = ESKER_TRY(FindRecordedArchive());
    if (own && !(shared && shared->info().location == own->info().location)) {
      const Archive archive(context_, own);
      if (archive.HasCopy(state_.batch)) {
        ESKER_TRY(state_.step == Step::kDropped ? archive.Confirm(state_.batch)
                                                : archive.Withdraw(state_.batch));
      }
    }
    return Publish({}, Decided(Step::kIdle));
  }

  /// Begins a batch.
  Result<void> Claim(std::span<const DataFile> expired) {
    if (drained_ || (expired.empty() && !options_.archive_to)) {
      done_ = true;
      return {};
    }
    // Perhaps its disk is only not mounted.
    if (!options_.archive_to && !state_.from.empty() && !ESKER_TRY(FindRecordedArchive())) {
      return ArchiveHasGone();
    }
    const TablePtr archive = ESKER_TRY(Archive::OpenOrCreate(context_, report_.archive, table()));
    ArchiveState next{.to = archive->info().name, .from = info().location};
    if (next.to == Sibling()) next.to.clear();
    if (expired.empty()) {
      const bool remembered = next.to == state_.to && (next.to.empty() || next.from == state_.from);
      if (!remembered) ESKER_TRY(Publish({}, next));
      done_ = true;
      return {};
    }
    const std::span<const DataFile> batch = FirstBatch(expired);
    next.step = Step::kPending;
    next.batch = RandomUuid();
    next.files = FileSet(info(), batch);
    next.digest = Digest(info(), batch);
    return Publish({}, next);
  }

  /// Copies the pending batch, or drops it once it is copied, or gives it up if it has changed.
  Result<void> Advance(const std::vector<DataFile>& expired) {
    std::vector<DataFile> files;
    std::ranges::copy_if(expired, std::back_inserter(files),
                         [&](const DataFile& file) { return state_.files.Contains(info(), file); });
    const TablePtr holder = ESKER_TRY(FindRecordedArchive());
    if (!holder || !archives() || Digest(info(), files) != state_.digest ||
        (options_.archive_to && !ESKER_TRY(IsWanted(*holder)))) {
      return Publish({}, Decided(Step::kWithdrawn));
    }
    const Archive archive(context_, holder);
    if (!archive.HasCopy(state_.batch)) {
      ESKER_TRY(archive.Copy(state_.batch, table(), files, [&]() -> Result<void> {
        ESKER_TRY(CheckUnchanged(*ESKER_TRY(table().Refresh())));
        if (copied_batch_ == state_.batch) return KeepsNoProperty(holder->info().name);
        return {};
      }));
      copied_batch_ = state_.batch;
      return {};
    }
    int64_t rows = 0;
    for (const DataFile& file : ESKER_TRY(archive.FilesOfCopy(state_.batch))) {
      rows += file.rows.value_or(0);
    }
    ESKER_TRY(Publish(files, Decided(Step::kDropped)));
    report_.rows_archived += rows;
    Count("retain_rows_archived", rows);
    // Old rows that keep arriving are the next run's.
    drained_ = files.size() == expired.size();
    return {};
  }

  [[nodiscard]] Result<bool> IsWanted(const Table& archive) const {
    const TablePtr wanted = ESKER_TRY(FindTable(context_, report_.archive));
    return wanted && wanted->info().location == archive.info().location;
  }

  [[nodiscard]] ArchiveState Decided(Step step) const {
    return {.to = state_.to, .from = state_.from, .step = step, .batch = state_.batch};
  }

  [[nodiscard]] Result<void> ConfirmCopy() const {
    const TablePtr holder = ESKER_TRY(FindArchiveAnywhere());
    if (!holder) return {};
    const Archive archive(context_, holder);
    return archive.HasCopy(state_.batch) ? archive.Confirm(state_.batch) : Result<void>();
  }

  Result<void> FinishWithdrawal() {
    const TablePtr holder = ESKER_TRY(FindArchiveAnywhere());
    if (!holder && !options_.archive_to) return ArchiveHasGone();
    if (holder) ESKER_TRY(Archive(context_, holder).Withdraw(state_.batch));
    ESKER_TRY(Publish({}, Decided(Step::kIdle)));
    Count("retain_batches_withdrawn", 1);
    return Fail(ErrorKind::kConflict, "the expired rows of {} change while they are archived",
                info().name);
  }

  /// Fails unless `newer` calls for the same step.
  [[nodiscard]] Result<void> CheckUnchanged(const Table& newer) const {
    for (const std::string_view key : {kArchiveProperty, kPlanProperty}) {
      if (PropertyOf(newer, key) == PropertyOf(table(), key)) continue;
      return Fail(ErrorKind::kConflict, "the property {} of {} changed meanwhile", key,
                  info().name);
    }
    return {};
  }

  /// A kDelete even with no file: an Iceberg catalog refuses a stale snapshot, but would merge a
  /// commit of properties alone.
  Result<void> Publish(std::span<const DataFile> removed, const std::optional<ArchiveState>& next) {
    Change change{.operation = Operation::kDelete, .removed = {removed.begin(), removed.end()}};
    if (next) change.properties[std::string(kArchiveProperty)] = FormatArchiveState(*next);
    const CommitOptions commit{
        .still_valid = [&](const Table& newer) { return CheckUnchanged(newer); }};
    report_.table = ESKER_TRY(Commit(report_.table, std::move(change), commit)).table;
    if (next && PropertyOf(table(), kArchiveProperty).empty()) return KeepsNoProperty(info().name);
    if (!removed.empty()) Record(removed);
    return {};
  }

  void Record(std::span<const DataFile> files) {
    const size_t partitions = report_.partitions.size();
    int64_t bytes = 0;
    for (const DataFile& file : files) {
      std::string name = DescribePartition(info().specs.at(file.spec_id), file.partition);
      if (report_.partitions.empty() || report_.partitions.back().name != name) {
        report_.partitions.push_back({std::move(name)});
      }
      ++report_.partitions.back().files;
      report_.partitions.back().bytes += file.bytes;
      bytes += file.bytes;
    }
    report_.files_removed += std::ssize(files);
    report_.bytes_removed += bytes;
    Count("retain_partitions_removed", report_.partitions.size() - partitions);
    Count("retain_files_removed", files.size());
    Count("retain_bytes_removed", bytes);
  }

  void Count(std::string_view metric, std::integral auto amount) const {
    if (!options_.dry_run)
      CountMetric(metric, static_cast<double>(amount), {{"table", info().name}});
  }

  Context& context_;
  const RetainOptions& options_;
  const int64_t now_ms_;
  RetainReport report_;
  std::optional<StoragePlan> given_plan_;  ///< While it is not stored.
  int setbacks_ = 0;
  size_t fewest_expired_ = SIZE_MAX;
  std::string copied_batch_;
  bool has_archived_ = false;
  bool drained_ = false;
  bool done_ = false;

  // Of the version in the report.
  std::optional<StoragePlan> plan_;
  std::optional<Retention> retention_;
  ArchiveState state_;
};

}  // namespace

Json ToJson(const RetainReport& report) {
  Json partitions = Json::array();
  for (const RetiredPartition& partition : report.partitions) {
    partitions.push_back(
        {{"partition", partition.name}, {"files", partition.files}, {"bytes", partition.bytes}});
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"table", report.table->info().name},
          {"dry_run", report.dry_run},
          {"action", report.action},
          {"cutoff", or_null(report.cutoff)},
          {"archive", or_null(report.archive)},
          {"partitions_removed", report.partitions.size()},
          {"files_removed", report.files_removed},
          {"bytes_removed", report.bytes_removed},
          {"rows_archived", report.rows_archived},
          {"partitions", std::move(partitions)},
          {"notes", report.notes}};
}

Result<RetainReport> Retain(Context& context, TablePtr table, const RetainOptions& options) {
  Span span("retain");
  return span.Finish(Retainer(context, std::move(table), options).Run(span));
}

}  // namespace esker
