#include "delta/expiry.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "delta/checkpoint.h"
#include "delta/data_files.h"
#include "store/path.h"
#include "table/commit.h"

namespace esker::delta {
namespace {

using Names = std::set<std::string, std::less<>>;

/// Whether a listing of the table would spell the file just so.
bool IsPlain(std::string_view path, std::string_view location) {
  return IsInside(path, location) &&
         std::ranges::none_of(SplitText(path.substr(location.size() + 1), '/'),
                              [](std::string_view part) { return part.empty() || part == "."; });
}

/// Whether a Delta writer could have made this file as data, and no other program as its own.
bool LooksLikeData(std::string_view relative_path, const std::vector<std::string>& partition_keys) {
  for (const std::string_view part : SplitText(relative_path, '/')) {
    const bool is_partition = std::ranges::any_of(
        partition_keys, [&](const std::string& key) { return part.starts_with(key + "="); });
    if (!is_partition && (part.starts_with('_') || part.starts_with('.'))) return false;
  }
  const std::string_view name = FileName(relative_path);
  return name.ends_with(".parquet") ||
         (name.starts_with("deletion_vector_") && name.ends_with(".bin"));
}

class ExpiryPlanner {
 public:
  ExpiryPlanner(const TableEnv& env, const Snapshot& snapshot, const ExpiryPolicy& policy)
      : env_(env), snapshot_(snapshot), policy_(policy) {}

  Result<Expiry> Plan() {
    ESKER_TRY(CheckOperation(table_, Operation::kConfigure));
    if (EqualsIgnoringCase(Property(table_.properties, "gc.enabled"), "false")) {
      return Expiry{.notes = {"gc.enabled is false, so nothing expires and no file is deleted"}};
    }
    ESKER_TRY(CheckSoleOwner());
    const int64_t setting = ESKER_TRY(FileRetention(table_.properties));
    const int64_t age = policy_.older_than_ms.value_or(setting);
    if (age < setting && !policy_.force) {
      return Fail(ErrorKind::kUsage,
                  "{} is below the table's delta.deletedFileRetentionDuration of {}; readers of "
                  "recent versions would fail. Pass --force to do it all the same",
                  FormatDuration(age), FormatDuration(setting));
    }
    cutoff_ms_ = policy_.now_ms - age;
    log_ = ESKER_TRY(ListLog(*env_.store, location_));

    for (const FileAction* file : snapshot_.live) ESKER_TRY(Keep(*file));
    for (const FileAction* file : snapshot_.tombstones) {
      if (file->time_ms > cutoff_ms_) ESKER_TRY(Keep(*file));
    }
    const bool knows_all = age <= setting || ESKER_TRY(KeepRemovedSinceCutoff());
    ESKER_TRY(BuryDataFiles());
    ESKER_TRY(BuryChangeFiles());
    ESKER_TRY(CleanLog(age));
    if (knows_all) {
      out_.may_be_orphan = [keys = table_.partition_keys, names = aliased_](std::string_view path) {
        return LooksLikeData(path, keys) && !names.contains(FileName(path));
      };
    } else {
      out_.notes.push_back(
          std::format("the log does not reach back {}, so files that it does not name are kept",
                      FormatDuration(age)));
    }
    return std::move(out_);
  }

 private:
  /// Iceberg metadata in the same folder may name the very files that the log has given up.
  [[nodiscard]] Result<void> CheckSoleOwner() const {
    for (const ObjectInfo& file :
         ESKER_TRY(env_.store->List(JoinPath(location_, "metadata"), {}))) {
      if (!FileName(file.path).contains(".metadata.json")) continue;
      return Fail(ErrorKind::kUnsupported,
                  "an Iceberg table shares this folder ({}), and may need any file in it",
                  file.path);
    }
    return {};
  }

  [[nodiscard]] Result<std::vector<std::string>> PathsOf(const FileAction& file) const {
    std::vector<std::string> paths = {Locate(file.resolved, location_)};
    if (file.vector != nullptr) {
      DeleteFile vector = ESKER_TRY(At(file.path, LocateVector(*file.vector, location_)));
      if (!vector.path.empty()) paths.push_back(std::move(vector.path));
    }
    return paths;
  }

  Result<void> Keep(const FileAction& file) {
    for (std::string& path : ESKER_TRY(PathsOf(file))) {
      // A mount, a link or an earlier home may be another way to a file that lies in the table.
      if (!IsPlain(path, location_)) aliased_.emplace(FileName(path));
      out_.kept.insert(std::move(path));
    }
    return {};
  }

  /// Checkpoints forget a removed file at the table's own age; the commits may still tell of it.
  /// False if they do not reach back to the cut-off.
  Result<bool> KeepRemovedSinceCutoff() {
    const auto last_old = ESKER_TRY(VersionAt(*env_.store, snapshot_, log_, cutoff_ms_));
    for (int64_t version = snapshot_.version; version > last_old.value_or(-1); --version) {
      if (!log_.commits.contains(version)) return false;
      const ActionsPtr commit = ESKER_TRY(ReadCommit(*env_.store, location_, version));
      for (const FileAction& file : commit->files) ESKER_TRY(Keep(file));
    }
    return true;
  }

  Result<void> BuryDataFiles() {
    Names dead;
    for (const FileAction* file : snapshot_.tombstones) {
      for (std::string& path : ESKER_TRY(PathsOf(*file))) {
        if (out_.kept.contains(path) || !IsPlain(path, location_)) continue;
        if (aliased_.contains(FileName(path)) || IsInside(path, LogFolder(location_))) continue;
        dead.insert(std::move(path));
      }
    }
    out_.dead.insert(out_.dead.end(), dead.begin(), dead.end());
    return {};
  }

  /// No state names the change feed's files, so they go by age, and never while being committed.
  Result<void> BuryChangeFiles() {
    const int64_t cutoff_ms = std::min(cutoff_ms_, policy_.now_ms - kDefaultOrphanAgeMillis);
    for (const ObjectInfo& file :
         ESKER_TRY(env_.store->List(JoinPath(location_, "_change_data"), {.recursive = true}))) {
      const bool is_old = file.modified_ms < cutoff_ms && file.path.ends_with(".parquet");
      if (is_old && !out_.kept.contains(file.path)) out_.dead.push_back(file.path);
    }
    return {};
  }

  /// The checkpoint below which the log may go, if there is one.
  Result<std::optional<int64_t>> FirstKeptCheckpoint(int64_t file_age) {
    const Properties& properties = table_.properties;
    if (EqualsIgnoringCase(Property(properties, "delta.enableExpiredLogCleanup"), "false")) {
      return std::nullopt;
    }
    const int64_t age = std::max(
        file_age,
        ESKER_TRY(IntervalProperty(properties, "delta.logRetentionDuration", 30 * kMillisPerDay)));
    const int64_t midnight = FloorDiv(policy_.now_ms - age, kMillisPerDay) * kMillisPerDay;
    const auto last_old = ESKER_TRY(VersionAt(*env_.store, snapshot_, log_, midnight));
    if (!last_old) return std::nullopt;
    // Some readers fail if the checkpoint that the hint names is gone.
    const int64_t hint = ESKER_TRY(ReadHint(*env_.store, location_)).value_or(*last_old);
    const auto first = log_.CheckpointFor(std::min(*last_old, hint));
    if (!first || !table_.protocol.Has("checkpointProtection")) return first;
    const auto protected_before =
        ParseInteger(Property(properties, "delta.requireCheckpointProtectionBeforeVersion"));
    if (*first >= protected_before.value_or(0)) return first;
    out_.notes.emplace_back("checkpointProtection keeps the log");
    return std::nullopt;
  }

  Result<void> CleanLog(int64_t file_age) {
    const int64_t first = ESKER_TRY(FirstKeptCheckpoint(file_age)).value_or(-1);
    const auto expires = [&](const LogListing::File& file) {
      return file.version < first || (file.is_compacted && file.version == first);
    };
    if (std::ranges::any_of(log_.files, expires)) {
      // It is about to be the only record of those commits.
      ESKER_TRY(LoadSnapshot(env_, location_, log_, first));
    }
    std::vector<std::string> checkpoints;
    for (const LogListing::File& file : log_.files) {
      if (expires(file)) {
        out_.dead.push_back(file.path);
        continue;
      }
      out_.kept.insert(file.path);
      if (file.is_checkpoint) checkpoints.push_back(file.path);
    }
    out_.kept.insert(HintPath(location_));
    out_.versions_expired = std::distance(log_.commits.begin(), log_.commits.lower_bound(first));
    return out_.versions_expired > 0 ? BurySidecars(checkpoints) : Result<void>();
  }

  Result<void> BurySidecars(const std::vector<std::string>& kept_checkpoints) {
    const auto sidecars = ESKER_TRY(env_.store->List(SidecarFolder(location_), {}));
    if (sidecars.empty()) return {};
    for (const std::string& checkpoint : kept_checkpoints) {
      for (std::string& path : ESKER_TRY(ReadSidecarPaths(env_, location_, checkpoint))) {
        out_.kept.insert(std::move(path));
      }
    }
    for (const ObjectInfo& file : sidecars) {
      // A young one may belong to a checkpoint that is being written.
      const bool is_old = file.modified_ms < policy_.now_ms - kMillisPerDay;
      if (is_old && file.path.ends_with(".parquet") && !out_.kept.contains(file.path)) {
        out_.dead.push_back(file.path);
      }
    }
    return {};
  }

  const TableEnv& env_;
  const Snapshot& snapshot_;
  const ExpiryPolicy& policy_;
  const std::string& location_ = snapshot_.location;
  const Definition& table_ = *snapshot_.definition;
  int64_t cutoff_ms_ = 0;
  LogListing log_;
  Names aliased_;  ///< Of the kept files whose paths do not plainly lead into the table.
  Expiry out_;
};

}  // namespace

Result<Expiry> PlanExpiry(const TableEnv& env, const Snapshot& snapshot,
                          const ExpiryPolicy& policy) {
  return ExpiryPlanner(env, snapshot, policy).Plan();
}

}  // namespace esker::delta
