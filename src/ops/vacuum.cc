#include "ops/vacuum.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "base/random.h"
#include "base/telemetry.h"
#include "base/text.h"
#include "ops/open_table.h"
#include "ops/trace_table.h"
#include "store/path.h"
#include "table/commit.h"

namespace esker {
namespace {

constexpr int kMaxExpiryAttempts = 50;
constexpr int64_t kMaxBackoffMillis = 200;
constexpr size_t kFilesPerDelete = 1000;

/// The folder of a table's log or metadata that `path` lies in; empty if it lies in none.
std::string_view LogFolderOf(std::string_view path, std::string_view location) {
  for (const std::string_view name : {"/_delta_log/", "/.hoodie/"}) {
    const size_t found = path.find(name, location.size());
    if (found != std::string_view::npos) return path.substr(0, found + name.size() - 1);
  }
  const bool is_metadata = path.ends_with(".metadata.json") || path.ends_with(".metadata.json.gz");
  return is_metadata ? ParentPath(path) : std::string_view();
}

/// All that lies in a table's location, and the other tables among it.
class Inventory {
 public:
  static Result<Inventory> Take(Store& store, const std::string& location) {
    Inventory inventory;
    inventory.location_ = location;
    for (ObjectInfo& file : ESKER_TRY(store.List(location, {.recursive = true}))) {
      if (!IsInside(file.path, location)) continue;
      if (const auto log = LogFolderOf(file.path, location); !log.empty()) {
        inventory.logs_.emplace(log);
      }
      inventory.files_.emplace_hint(inventory.files_.end(), file.path, std::move(file));
    }
    return inventory;
  }

  [[nodiscard]] const std::map<std::string, ObjectInfo>& files() const { return files_; }

  [[nodiscard]] const ObjectInfo* Find(const std::string& path) const {
    const auto found = files_.find(path);
    return found == files_.end() ? nullptr : &found->second;
  }

  /// Tables that share a root share data files, so what is dead in one may be live in the other.
  [[nodiscard]] Result<void> CheckSoleOwner() const {
    std::vector<std::string> at_root;
    for (const std::string& log : logs_) {
      if (ParentPath(log) == location_) at_root.emplace_back(FileName(log));
    }
    if (at_root.size() < 2) return {};
    return Fail(ErrorKind::kUnsupported,
                "{} holds more than one table ({}), which may share files, so nothing was deleted",
                location_, Join(at_root, " and "));
  }

  /// The roots of the tables whose logs hold no file that `expiry` keeps.
  [[nodiscard]] std::set<std::string, std::less<>> OtherTables(const Expiry& expiry) const {
    std::set<std::string, std::less<>> others = logs_;
    for (const std::string& path : expiry.kept) {
      if (IsInside(path, location_)) others.erase(std::string(LogFolderOf(path, location_)));
    }
    std::set<std::string, std::less<>> roots;
    for (const std::string& log : others) roots.emplace(log == location_ ? log : ParentPath(log));
    return roots;
  }

 private:
  std::string location_;
  std::map<std::string, ObjectInfo> files_;
  std::set<std::string, std::less<>> logs_;
};

/// The same for all the ways in which writers escape and join one path.
std::string LooseSpelling(std::string_view path) {
  return std::filesystem::path(PercentDecode(PercentDecode(path))).lexically_normal().string();
}

class Vacuumer {
 public:
  Vacuumer(Context& context, TablePtr table, const VacuumOptions& options)
      : context_(context),
        table_(std::move(table)),
        options_(options),
        location_(table_->info().location),
        now_ms_(context.clock().NowMillis()) {}

  Result<VacuumReport> Run() {
    ESKER_TRY(table_->CheckWritable(Operation::kConfigure));
    // The listing comes first, so a file that is committed meanwhile is seen as kept.
    const Inventory inventory = ESKER_TRY(Inventory::Take(*table_->env().store, location_));
    ESKER_TRY(inventory.CheckSoleOwner());
    Expiry expiry = ESKER_TRY(Expire());
    report_ = {.dry_run = options_.dry_run,
               .versions_expired = expiry.versions_expired,
               .notes = std::move(expiry.notes)};

    std::vector<VacuumedFile> files = Candidates(inventory, expiry);
    SpareOtherTables(inventory.OtherTables(expiry), files);
    if (!files.empty()) ESKER_TRY(SpareAliases(inventory, expiry, files));
    AddChecksums(inventory, files);
    if (!options_.dry_run) ESKER_TRY(Delete(files));
    for (const VacuumedFile& file : files) report_.bytes += file.bytes;
    report_.files = std::move(files);
    return std::move(report_);
  }

 private:
  Result<Expiry> Expire() {
    const ExpiryPolicy policy{now_ms_, options_.older_than_ms, options_.force, options_.dry_run};
    for (int attempt = 1;; ++attempt) {
      ESKER_TRY(context_.CheckStop());
      table_ = ESKER_TRY(table_->Refresh());
      if (table_->info().location != location_) {
        return Fail(ErrorKind::kConflict, "{} has moved meanwhile", table_->info().name);
      }
      auto expiry = table_->Expire(policy);
      if (expiry || expiry.error().kind != ErrorKind::kConflict || attempt == kMaxExpiryAttempts) {
        return expiry;
      }
      context_.clock().Sleep(static_cast<int64_t>(RandomBits() % kMaxBackoffMillis));
    }
  }

  std::vector<VacuumedFile> Candidates(const Inventory& inventory, const Expiry& expiry) {
    std::vector<VacuumedFile> files;
    std::unordered_set<std::string_view> dead;
    int64_t outside = 0;
    for (const std::string& path : expiry.dead) {
      if (expiry.kept.contains(path) || !dead.insert(path).second) continue;
      if (const ObjectInfo* file = inventory.Find(path)) files.push_back({path, file->bytes});
      if (!IsInside(path, location_)) ++outside;
    }
    if (outside > 0) {
      report_.notes.push_back(
          std::format("{} expired files lie outside {}, and were left alone", outside, location_));
    }
    if (!expiry.may_be_orphan) return files;

    const int64_t cutoff_ms = now_ms_ - options_.orphan_age_ms.value_or(kDefaultOrphanAgeMillis);
    const size_t prefix = JoinPath(location_, "").size();
    for (const auto& [path, file] : inventory.files()) {
      if (file.modified_ms > cutoff_ms || expiry.kept.contains(path) || dead.contains(path))
        continue;
      if (expiry.may_be_orphan(std::string_view(path).substr(prefix))) {
        files.push_back({path, file.bytes, true});
      }
    }
    return files;
  }

  void SpareOtherTables(const std::set<std::string, std::less<>>& roots,
                        std::vector<VacuumedFile>& files) {
    std::set<std::string> spared;
    std::erase_if(files, [&](const VacuumedFile& file) {
      for (std::string_view folder = file.path; folder.size() > location_.size();) {
        folder = ParentPath(folder);
        if (!roots.contains(folder)) continue;
        spared.emplace(folder);
        return true;
      }
      return false;
    });
    for (const std::string& root : spared) {
      report_.notes.push_back(std::format("{} holds another table, and was left alone", root));
    }
  }

  /// A kept path may be another name for a file that seems unused. Links are followed, and their
  /// targets spared; any other likeness stops the run.
  Result<void> SpareAliases(const Inventory& inventory, const Expiry& expiry,
                            std::vector<VacuumedFile>& files) const {
    std::unordered_set<std::string> targets;
    std::unordered_map<std::string, const std::string*> unresolved;
    for (const std::string& path : expiry.kept) {
      std::string target = path;
      if (path.starts_with('/')) target = ESKER_TRY(ResolveLocation(path));
      if (inventory.Find(path) == nullptr && inventory.Find(target) == nullptr) {
        const std::string loose = LooseSpelling(path);
        unresolved.emplace(IsInside(path, location_) ? loose : FileName(loose), &path);
      }
      if (target != path) targets.insert(std::move(target));
    }
    std::erase_if(files, [&](const VacuumedFile& file) { return targets.contains(file.path); });
    if (unresolved.empty()) return {};
    for (const VacuumedFile& file : files) {
      const std::string loose = LooseSpelling(file.path);
      auto alike = unresolved.find(loose);
      if (alike == unresolved.end()) alike = unresolved.find(std::string(FileName(loose)));
      if (alike == unresolved.end()) continue;
      return Fail(ErrorKind::kUnsupported,
                  "cannot tell whether '{}', which {} needs, is {}, so nothing was deleted",
                  *alike->second, table_->info().name, file.path);
    }
    return {};
  }

  /// Hadoop keeps a checksum beside each local file.
  static void AddChecksums(const Inventory& inventory, std::vector<VacuumedFile>& files) {
    std::vector<VacuumedFile> checksums;
    for (const VacuumedFile& file : files) {
      const std::string name = std::format(".{}.crc", FileName(file.path));
      if (const ObjectInfo* checksum = inventory.Find(JoinPath(ParentPath(file.path), name))) {
        checksums.push_back({checksum->path, checksum->bytes, file.is_orphan});
      }
    }
    files.insert(files.end(), checksums.begin(), checksums.end());
  }

  /// In order, stopping after the first batch with a failure.
  [[nodiscard]] Result<void> Delete(std::span<const VacuumedFile> files) const {
    const Attributes labels = {{"table", table_->info().name}};
    for (size_t done = 0; done < files.size(); done += kFilesPerDelete) {
      ESKER_TRY(context_.CheckStop());
      const auto batch = files.subspan(done, std::min(kFilesPerDelete, files.size() - done));
      std::vector<std::string> paths;
      for (const VacuumedFile& file : batch) paths.push_back(file.path);
      const std::vector<DeleteFailure> failures = table_->env().store->Delete(paths);

      int64_t bytes = 0;
      for (const VacuumedFile& file : batch) {
        if (!std::ranges::contains(failures, file.path, &DeleteFailure::path)) bytes += file.bytes;
      }
      const size_t deleted = batch.size() - failures.size();
      CountMetric("vacuum_files_deleted", static_cast<double>(deleted), labels);
      CountMetric("vacuum_bytes_freed", static_cast<double>(bytes), labels);
      if (failures.empty()) continue;
      return Fail(failures[0].error.kind, "deleted only {} of {} files: {}", done + deleted,
                  files.size(), failures[0].error.message);
    }
    return {};
  }

  Context& context_;
  TablePtr table_;
  const VacuumOptions& options_;
  const std::string location_;
  const int64_t now_ms_;
  VacuumReport report_;
};

Result<VacuumReport> VacuumTable(Context& context, const std::string& name,
                                 const VacuumOptions& options, Span& span) {
  if (options.orphan_age_ms.value_or(kDefaultOrphanAgeMillis) < kDefaultOrphanAgeMillis &&
      !options.force) {
    return Fail(ErrorKind::kUsage,
                "an --orphan-age below {} may delete files that a writer is about to commit; use "
                "--force if no writer is running",
                FormatDuration(kDefaultOrphanAgeMillis));
  }
  TablePtr table = ESKER_TRY(OpenTable(context, name));
  TraceTable(context, *table, span);
  return Vacuumer(context, std::move(table), options).Run();
}

}  // namespace

Result<VacuumReport> Vacuum(Context& context, const std::string& table,
                            const VacuumOptions& options) {
  Span span("vacuum");
  return span.Finish(VacuumTable(context, table, options, span));
}

Json ToJson(const VacuumReport& report) {
  Json json = {
      {"dry_run", report.dry_run},
      {"versions_expired", report.versions_expired},
      {"files_removed", report.files.size()},
      {"orphans_removed", std::ranges::count(report.files, true, &VacuumedFile::is_orphan)},
      {"bytes_removed", report.bytes},
      {"notes", report.notes}};
  if (!report.dry_run) return json;
  Json& files = json["files"] = Json::array();
  for (const VacuumedFile& file : report.files) {
    files.push_back({{"path", file.path}, {"bytes", file.bytes}, {"orphan", file.is_orphan}});
  }
  return json;
}

}  // namespace esker
