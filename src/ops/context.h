#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "store/open_store.h"
#include "store/store.h"
#include "table/table.h"

namespace esker {

namespace iceberg {
class Catalog;
}

/// The options that every operation shares.
struct Settings {
  int64_t memory_bytes = 512 * kMiB;
  std::optional<int> threads;  ///< Unset: every core. 0: all work on the calling thread.
  std::optional<int64_t> row_group_rows;
  std::optional<int64_t> file_bytes;
  std::string cache;    ///< A folder; empty for none.
  std::string catalog;  ///< A URI or a name; empty for none.
  std::optional<int64_t> cache_bytes;
  bool strict = false;  ///< What a target cannot express is an error.

  /// The time that granules and retention are judged by. Commits carry the clock's own.
  std::optional<int64_t> now_ms;
};

/// What operations run in: the settings, the store, the clock, the threads and the user's ear.
/// Safe to share between threads once the public members are set.
class Context {
 public:
  /// With the real stores and the system's clock.
  static Result<std::unique_ptr<Context>> Make(Settings settings);

  Context(Settings settings, std::shared_ptr<Store> store, Clock& clock);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const TableEnv& env() const { return env_; }
  [[nodiscard]] Store& store() const { return *env_.store; }
  [[nodiscard]] Clock& clock() const { return *env_.clock; }
  [[nodiscard]] ThreadPool& pool() const { return *env_.pool; }
  [[nodiscard]] int64_t NowMillis() const;

  /// The catalog of the settings, opened on first use; null if they name none.
  [[nodiscard]] Result<std::shared_ptr<iceberg::Catalog>> Catalog();

  /// Tells the user once, however often it is called with one message.
  void Warn(const std::string& message);

  /// Warn, for what a target cannot express; kUnsupported under `strict`.
  [[nodiscard]] Result<void> WarnOrRefuse(const std::string& message);

  /// The warnings so far, which it then forgets.
  std::vector<std::string> TakeWarnings();

  /// Fails with kUnavailable once a stop has been asked for.
  [[nodiscard]] Result<void> CheckStop() const;

  std::function<void(const std::string& message)> on_warning;
  std::function<void(double share_done)> on_progress;
  std::stop_token stop;

 private:
  Settings settings_;
  ThreadPool pool_;
  TableEnv env_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
  StoreOptions store_options_;
  std::mutex catalog_mutex_;
  std::shared_ptr<iceberg::Catalog> catalog_;
};

}  // namespace esker
