#include "table/commit.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/random.h"
#include "base/telemetry.h"
#include "base/units.h"
#include "table/rebase.h"

namespace esker {
namespace {

/// A lost race means that somebody else got on, so patience pays.
constexpr int kMaxAttempts = 500;
/// Conflicts after which the table shows no new version.
constexpr int kMaxStalls = 20;
/// Failures of the store or the catalog, which have retried already.
constexpr int kMaxFaults = 5;

constexpr int64_t kFirstBackoffMillis = 5;
constexpr int64_t kMaxBackoffMillis = 1000;

/// Room for the commit itself, and for a vacuum whose clock is ahead.
constexpr int64_t kOrphanAgeMarginMillis = kMillisPerHour;

/// Whether an attempt made on `tried` can no longer land, since another commit has its place.
bool Supersedes(const Table& newer, const Table& tried) {
  return newer.info().version != tried.info().version || newer.info().exists != tried.info().exists;
}

class Committer {
 public:
  Committer(const TablePtr& base, Change change, const CommitOptions& options)
      : base_(base),
        change_(std::move(change)),
        options_(options),
        latest_(options.known_version ? options.known_version : base),
        searched_(latest_) {
    if (change_.id.empty()) change_.id = RandomUuid();
  }

  Result<Committed> Run() {
    Result<Committed> outcome = Loop();
    if (outcome && !outcome->already_committed) return outcome;
    if (!may_have_landed_) {
      Discard();
    } else if (!outcome) {
      return Fail(ErrorKind::kCommitUnknown,
                  "cannot tell whether the commit to {} went through, so its files were kept: {}",
                  base_->info().name, outcome.error().message);
    }
    return outcome;
  }

 private:
  Result<Committed> Loop() {
    for (int attempt = 1;; ++attempt) {
      if (ESKER_TRY(BatchIsIn())) return Committed{.table = latest_, .already_committed = true};
      ESKER_TRY(latest_->CheckWritable(change_.operation));
      Result<TablePtr> published = ESKER_TRY(Attempt());
      if (published) return Committed{.table = *std::move(published)};

      const Error& error = published.error();
      LogDebug(std::format("commit attempt {} failed: {}", attempt, error.message));
      const bool lost_race = error.kind == ErrorKind::kConflict;
      if (lost_race) {
        CountMetric("commit_conflicts", 1, {{"table", base_->info().name}});
      } else if (error.kind == ErrorKind::kCommitUnknown) {
        in_flight_ = true;
      } else if (error.kind != ErrorKind::kUnavailable && !in_flight_) {
        return std::unexpected(error);
      }
      // A conflict too may have been with this very commit, sent twice.
      may_have_landed_ = lost_race || in_flight_;

      // The first conflict usually says only that the base is old.
      if (attempt > 1 || !lost_race) Wait(attempt);
      const TablePtr tried = latest_;
      if (ESKER_TRY(LookForOwnCommit())) return Committed{.table = latest_};
      const bool gives_up = lost_race ? !Supersedes(*latest_, *tried) && ++stalls_ >= kMaxStalls
                                      : ++faults_ >= kMaxFaults;
      if (gives_up || attempt >= kMaxAttempts) {
        // Run says that the outcome is unknown only if it still is.
        return Fail(error.kind == ErrorKind::kCommitUnknown ? ErrorKind::kUnavailable : error.kind,
                    "{}", error.message);
      }
    }
  }

  [[nodiscard]] Result<bool> BatchIsIn() const {
    if (!change_.batch || !latest_->info().exists) return false;
    const auto fingerprint = ESKER_TRY(latest_->FindBatch(change_.batch->id));
    if (!fingerprint) return false;
    if (*fingerprint == change_.batch->fingerprint) return true;
    return Fail(ErrorKind::kBatchMismatch, "the batch '{}' is already in {}, with other rows",
                change_.batch->id, base_->info().name);
  }

  /// Fails if the change no longer holds; otherwise gives what the table answered.
  [[nodiscard]] Result<Result<TablePtr>> Attempt() const {
    std::optional<Change> rebased;
    if (latest_ != base_) {
      rebased = ESKER_TRY(Rebase(change_, *base_, *latest_));
      if (options_.still_valid) ESKER_TRY(options_.still_valid(*latest_));
    }
    const int64_t age = base_->env().clock->NowMillis() - options_.started_ms;
    if (options_.started_ms != 0 && age > kDefaultOrphanAgeMillis - kOrphanAgeMarginMillis) {
      return Fail(ErrorKind::kConflict,
                  "the new files for {} are near or past {} old, when vacuum may delete them as "
                  "orphans, so they were not committed",
                  base_->info().name, FormatDuration(kDefaultOrphanAgeMillis));
    }
    return Result<Result<TablePtr>>(std::in_place,
                                    latest_->TryCommit(rebased ? *rebased : change_));
  }

  /// Moves on to the newest version, and says whether it holds the change.
  Result<bool> LookForOwnCommit() {
    const auto look = [&]() -> Result<bool> {
      latest_ = ESKER_TRY(latest_->Refresh());
      if (!latest_->info().exists) return false;
      return latest_->HasCommit(change_.id, *searched_);
    };
    Result<bool> found = look();
    for (int faults = 1; !found && found.error().kind == ErrorKind::kUnavailable; ++faults) {
      if (faults == kMaxFaults) break;
      Wait(faults + kMaxFaults);
      found = look();
    }
    if (!found || *found) return found;
    if (Supersedes(*latest_, *searched_)) in_flight_ = false;
    if (!in_flight_) searched_ = latest_;
    may_have_landed_ = in_flight_;
    return false;
  }

  void Wait(int attempt) const {
    const int64_t most = std::min(kMaxBackoffMillis, kFirstBackoffMillis << std::min(attempt, 16));
    base_->env().clock->Sleep(1 + static_cast<int64_t>(RandomBits() % most));
  }

  /// What stays behind is only litter, so nothing here fails the commit.
  void Discard() const {
    if (!options_.discard_on_failure || change_.added.empty()) return;
    std::set<std::string> paths;
    for (const DataFile& file : change_.added) {
      if (file.recorded_path.empty()) paths.insert(file.path);
    }
    // A caller that never heard of its success may offer the same files again.
    if (latest_->info().exists) {
      const auto listing = latest_->ListFiles({.stats_for = std::vector<int>{}});
      if (!listing) return;
      for (const DataFile& file : listing->files) paths.erase(file.path);
    }
    const std::vector<std::string> unused(paths.begin(), paths.end());
    for (const DeleteFailure& failure : base_->env().store->Delete(unused)) {
      LogDebug(failure.error.message);
    }
  }

  const TablePtr& base_;
  Change change_;
  const CommitOptions& options_;
  TablePtr latest_;
  TablePtr searched_;  ///< Every attempt on a version before this one has provably lost.

  bool in_flight_ = false;  ///< An attempt on `searched_` or later got no answer, and may yet land.
  bool may_have_landed_ = false;
  int stalls_ = 0;
  int faults_ = 0;
};

}  // namespace

Result<Committed> Commit(const TablePtr& base, Change change, const CommitOptions& options) {
  Span span("commit");
  const TableShape& shape = change.shape ? *change.shape : base->info().shape;
  span.Set("esker.table", base->info().name);
  span.Set("esker.partition_spec", DescribeSpec(shape.spec, shape.schema));
  span.Set("esker.sort_order", DescribeSort(shape.sort_order.fields, shape.schema));
  // The operation knows the order where the format does not record it.
  span.Inherit("esker.sort_order");
  return span.Finish(Committer(base, std::move(change), options).Run());
}

}  // namespace esker
