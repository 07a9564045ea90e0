#include "iceberg/expiry.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <ranges>
#include <unordered_set>

#include "base/text.h"
#include "base/units.h"
#include "iceberg/change.h"
#include "iceberg/folder_catalog.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata_file.h"
#include "store/path.h"

namespace esker::iceberg {
namespace {

constexpr int64_t kDefaultMaxAgeMillis = 5 * kMillisPerDay;

/// For each snapshot, the last time that it is known to have been a branch's head.
std::map<int64_t, int64_t> SupersededTimes(const Metadata& metadata) {
  std::map<int64_t, int64_t> times;
  const auto raise = [&](int64_t id, int64_t time_ms) { times[id] = std::max(times[id], time_ms); };
  for (const auto& [id, snapshot] : metadata.snapshots) {
    raise(id, snapshot.time_ms);
    if (snapshot.parent_id) raise(*snapshot.parent_id, snapshot.time_ms);
  }
  const std::vector<LogEntry>& log = metadata.snapshot_log;
  for (size_t i = 1; i < log.size(); ++i) raise(log[i - 1].snapshot_id, log[i].time_ms);
  return times;
}

int64_t RefSetting(const Json& ref, std::string_view key, int64_t fallback) {
  return Member(ref, key).is_null() ? fallback : ref.at(key).get<int64_t>();
}

/// Whether a listing would spell this file the same way.
bool IsComparable(std::string_view path) {
  const bool local = path.starts_with('/');
  if (!local && !path.starts_with("s3://")) return false;
  const std::string_view rest = local ? path : path.substr(4);
  return !rest.contains("//") && !rest.contains("/./") && !rest.contains("/../");
}

/// The files that some snapshots reach.
class Reach {
 public:
  /// What `known` has reached is not read again, and a file that is gone is passed over.
  explicit Reach(const TableState& table, const Reach* known = nullptr)
      : table_(table), known_(known) {}

  Result<void> Add(const Metadata& metadata, const std::set<int64_t>& ids) {
    std::vector<const Snapshot*> snapshots;
    for (const int64_t id : ids) {
      if (snapshots_.insert(id).second) snapshots.push_back(metadata.Find(id));
    }
    std::vector<Manifest> manifests;
    ThreadPool& pool = *table_.env.pool;
    ESKER_TRY(pool.ForEach(snapshots.size(),
                           [&](size_t i) { return Tolerate(AddList(*snapshots[i], manifests)); }));
    ESKER_TRY(pool.ForEach(manifests.size(),
                           [&](size_t i) { return Tolerate(AddEntries(manifests[i])); }));
    for (const char* list : {"statistics", "partition-statistics"}) {
      for (const Json& item : Member(metadata.json, list)) {
        if (ids.contains(item.at("snapshot-id")) ||
            metadata.Find(item.at("snapshot-id").get<int64_t>()) == nullptr) {
          Insert(kContents, item.at("statistics-path").get<std::string>());
        }
      }
    }
    return {};
  }

  /// Each file comes before whatever names it.
  [[nodiscard]] auto files() const { return files_ | std::views::join; }

 private:
  enum Level : uint8_t { kContents, kManifests, kLists };

  [[nodiscard]] Result<void> Tolerate(Result<void> result) const {
    if (!result && known_ != nullptr && result.error().kind == ErrorKind::kNotFound) return {};
    return result;
  }

  bool Insert(Level level, std::string_view recorded) {
    std::string path = table_.paths.Locate(recorded);
    if (known_ != nullptr && known_->files_[level].contains(path)) return false;
    const std::scoped_lock lock(mutex_);
    return files_[level].insert(std::move(path)).second;
  }

  Result<void> AddList(const Snapshot& snapshot, std::vector<Manifest>& unread) {
    if (!snapshot.manifest_list.empty()) Insert(kLists, snapshot.manifest_list);
    for (Manifest& manifest : ESKER_TRY(ReadManifestList(table_, &snapshot))) {
      if (!Insert(kManifests, manifest.path)) continue;
      const std::scoped_lock lock(mutex_);
      unread.push_back(std::move(manifest));
    }
    return {};
  }

  Result<void> AddEntries(const Manifest& manifest) {
    return ReadLiveEntries(table_, manifest, kNoMetrics, [&](Entry& entry) -> Result<void> {
      Insert(kContents, entry.path);
      return {};
    });
  }

  const TableState& table_;
  const Reach* known_;
  std::set<int64_t> snapshots_;
  std::mutex mutex_;
  std::array<std::unordered_set<std::string>, 3> files_;
};

class Expirer {
 public:
  Expirer(const TableState& table, const TableSource& source, const ExpiryPolicy& policy)
      : table_(table), source_(source), policy_(policy), kept_(table) {}

  Result<Expiry> Run() {
    const Metadata& metadata = *table_.metadata;
    if (!FlagProperty(metadata.json, "gc.enabled", true)) {
      return Expiry{.notes = {"gc.enabled is false, so nothing expires and no file is deleted"}};
    }
    const Expired expired = ChooseExpired(metadata, policy_.now_ms, ESKER_TRY(MaxAge()));
    expiry_.versions_expired = std::ssize(expired.snapshots);

    // Everything that can refuse comes before the commit.
    ESKER_TRY(Keep(metadata, expired.snapshots));
    Reach left_behind(table_, &kept_);
    ESKER_TRY(left_behind.Add(metadata, expired.snapshots));
    ESKER_TRY(FindLitter());
    if (!policy_.dry_run && (!expired.snapshots.empty() || !expired.refs.empty())) {
      // A server may have merged this commit with others, whose files must be kept too.
      ESKER_TRY(Keep(*ESKER_TRY(Commit(expired)), {}));
    }
    for (const std::string& path : left_behind.files()) {
      if (!expiry_.kept.contains(path)) expiry_.dead.push_back(path);
    }
    return std::move(expiry_);
  }

 private:
  [[nodiscard]] Result<int64_t> MaxAge() const {
    constexpr std::string_view kKey = "history.expire.max-snapshot-age-ms";
    const std::string text = TextProperty(table_.metadata->json, kKey);
    const auto own = text.empty() ? kDefaultMaxAgeMillis : ParseInteger(Trim(text));
    if (!own || *own < 0) {
      return Fail(ErrorKind::kInvalidInput, "{} of {} is '{}', which is no number of milliseconds",
                  kKey, table_.info.name, text);
    }
    const int64_t age = policy_.older_than_ms.value_or(*own);
    if (age >= *own || policy_.force) return age;
    return Fail(ErrorKind::kUsage,
                "{} keeps snapshots for {} ({}), and readers may count on that; use --force to "
                "expire them after {}",
                table_.info.name, FormatDuration(*own), kKey, FormatDuration(age));
  }

  Result<void> Keep(const Metadata& metadata, const std::set<int64_t>& except) {
    std::set<int64_t> ids;
    for (const auto& [id, snapshot] : metadata.snapshots) {
      if (!except.contains(id)) ids.insert(id);
    }
    ESKER_TRY(kept_.Add(metadata, ids));
    for (const std::string& path : kept_.files()) {
      if (!IsComparable(path)) {
        return Fail(ErrorKind::kUnsupported,
                    "cannot tell which file {} means by '{}', so nothing was deleted",
                    table_.info.name, path);
      }
      expiry_.kept.insert(path);
    }
    const std::string current = table_.paths.Locate(metadata.file);
    expiry_.kept.insert(JoinPath(ParentPath(current), kVersionHintName));
    expiry_.kept.insert(current);
    for (const Json& entry : Member(metadata.json, "metadata-log")) {
      expiry_.kept.insert(table_.paths.Locate(entry.at("metadata-file").get<std::string>()));
    }
    return {};
  }

  Result<std::shared_ptr<const Metadata>> Commit(const Expired& expired) {
    TableCommit commit = BeginCommit(table_);
    for (const auto& ref : table_.metadata->json.at("refs").items()) {
      if (ref.key() == "main") continue;
      commit.requirements.push_back({{"type", "assert-ref-snapshot-id"},
                                     {"ref", ref.key()},
                                     {"snapshot-id", ref.value().at("snapshot-id")}});
    }
    for (const std::string& name : expired.refs) {
      commit.updates.push_back({{"action", "remove-snapshot-ref"}, {"ref-name", name}});
    }
    if (!expired.snapshots.empty()) {
      commit.updates.push_back(
          {{"action", "remove-snapshots"}, {"snapshot-ids", expired.snapshots}});
    }
    LoadedTable loaded = ESKER_TRY(source_.catalog->Commit(source_.name, commit));
    return ParseMetadata(std::move(loaded.metadata_location), std::move(loaded.metadata));
  }

  /// Metadata files outside the log are the table's own past, or show that another table, or this
  /// one under another catalog, writes to the same folders.
  Result<void> FindLitter() {
    const Metadata& metadata = *table_.metadata;
    const Json& log = metadata.json.at("metadata-log");
    const Json& oldest_ms =
        log.empty() ? metadata.json.at("last-updated-ms") : log[0].at("timestamp-ms");
    const std::string folder(ParentPath(table_.paths.Locate(metadata.file)));
    std::set<std::string, std::less<>> superseded;
    for (const ObjectInfo& object : ESKER_TRY(table_.env.store->List(folder, {}))) {
      if (!IsMetadataFileName(FileName(object.path)) || expiry_.kept.contains(object.path))
        continue;
      const auto other = ReadMetadataFile(*table_.env.store, object.path);
      if (!other && other.error().kind == ErrorKind::kUnavailable)
        return std::unexpected(other.error());
      if (!other) continue;
      const bool same_table = Member(*other, "table-uuid") == Member(metadata.json, "table-uuid");
      if (same_table && Member(*other, "last-updated-ms") <= oldest_ms) {
        superseded.insert(object.path);
      } else if (!same_table || MayBeAFork(*other, object)) {
        expiry_.notes.push_back(std::format(
            "{} is no part of this table's history, so unreferenced files were left alone",
            object.path));
        return {};
      }
    }
    expiry_.may_be_orphan = [superseded = std::move(superseded), location = table_.info.location,
                             data = table_.info.data_location,
                             manifests = table_.paths.Locate(MetadataFolder(metadata.json))](
                                std::string_view relative) {
      const std::string path = JoinPath(location, relative);
      return superseded.contains(path) || ((IsInside(path, data) || IsInside(path, manifests)) &&
                                           IsTableFileName(FileName(path)));
    };
    return {};
  }

  /// A failed commit follows one of our versions, and another of ours soon follows it. A very new
  /// file may be our own next version, and what it adds is too young to be taken for litter.
  [[nodiscard]] bool MayBeAFork(const Json& other, const ObjectInfo& file) const {
    if (file.modified_ms > policy_.now_ms - kMillisPerHour) return false;
    if (Member(other, "last-updated-ms") > table_.metadata->last_updated_ms) return true;
    const Json& log = Member(other, "metadata-log");
    if (log.empty()) return false;
    return !expiry_.kept.contains(
        table_.paths.Locate(log.back().at("metadata-file").get<std::string>()));
  }

  /// Whether a writer of Iceberg tables could have left a file of this name.
  static bool IsTableFileName(std::string_view name) {
    if (name.starts_with('.') || name.starts_with('_')) return name.ends_with(".tmp");
    return std::ranges::any_of(std::array{".parquet", ".avro", ".orc", ".puffin", ".stats"},
                               [&](std::string_view ending) { return name.ends_with(ending); });
  }

  const TableState& table_;
  const TableSource& source_;
  const ExpiryPolicy& policy_;
  Reach kept_;
  Expiry expiry_;
};

}  // namespace

Expired ChooseExpired(const Metadata& metadata, int64_t now_ms, int64_t max_age_ms) {
  const Json& json = metadata.json;
  const int64_t min_count = NumberProperty(json, "history.expire.min-snapshots-to-keep", 1);
  const int64_t max_ref_age_ms = NumberProperty(json, "history.expire.max-ref-age-ms", INT64_MAX);
  const std::map<int64_t, int64_t> superseded = SupersededTimes(metadata);
  const auto young = [&](int64_t id, int64_t age_ms) {
    return now_ms - superseded.at(id) < age_ms;
  };

  Expired expired;
  std::set<int64_t> kept;
  std::set<int64_t> on_a_branch;
  for (const auto& [name, ref] : json.at("refs").get_ref<const Json::object_t&>()) {
    const Snapshot* snapshot = metadata.Find(ref.at("snapshot-id").get<int64_t>());
    if (snapshot == nullptr) continue;
    if (name != "main" &&
        now_ms - snapshot->time_ms > RefSetting(ref, "max-ref-age-ms", max_ref_age_ms)) {
      expired.refs.push_back(name);
      continue;
    }
    kept.insert(snapshot->id);
    if (ref.at("type") != "branch") continue;
    const int64_t count = RefSetting(ref, "min-snapshots-to-keep", min_count);
    const int64_t age_ms = RefSetting(ref, "max-snapshot-age-ms", max_age_ms);
    for (int64_t depth = 0; snapshot != nullptr && depth < std::ssize(metadata.snapshots);
         ++depth) {
      on_a_branch.insert(snapshot->id);
      if (depth < count || young(snapshot->id, age_ms)) kept.insert(snapshot->id);
      snapshot = metadata.Find(snapshot->parent_id);
    }
  }
  for (const auto& [id, snapshot] : metadata.snapshots) {
    if (kept.contains(id) || (!on_a_branch.contains(id) && young(id, max_age_ms))) continue;
    expired.snapshots.insert(id);
  }
  return expired;
}

Result<Expiry> ExpireSnapshots(const TableState& table, const TableSource& source,
                               const ExpiryPolicy& policy) {
  return Catching(ErrorKind::kCorrupt, table.metadata->file,
                  [&] { return Expirer(table, source, policy).Run(); });
}

}  // namespace esker::iceberg
