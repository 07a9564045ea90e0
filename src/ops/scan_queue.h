#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/result.h"
#include "engine/read/table_reader.h"
#include "ops/context.h"

namespace esker {

/// Some rows, in the form that their consumer wants: a batch, text, or only their number.
struct ScanPiece {
  int64_t rows = 0;
  BatchPtr batch;
  std::string text;
};

/// Reads files on the pool, a bounded way ahead of one consumer, who gets their rows in order.
class ScanQueue {
 public:
  /// Runs on the pool's threads.
  using Prepare = std::function<Result<ScanPiece>(const BatchPtr& batch)>;

  /// The context, the reader and the files outlive it.
  ScanQueue(Context& context, TableReader& reader, std::span<const DataFile> files,
            Prepare prepare);

  /// Waits for the steps that are running.
  ~ScanQueue();

  /// Nothing at the end. A failure comes after all the rows before it, and then repeats.
  Result<std::optional<ScanPiece>> Next();

  [[nodiscard]] double ShareDone() const;

 private:
  /// A file, until its footer is read and its splits take its place.
  struct Unit {
    size_t file = 0;
    std::optional<Split> split;
    BatchStream stream;
    std::deque<std::pair<ScanPiece, int64_t>> ready;  ///< With their sizes.
    std::optional<Error> failure;
    bool running = false;
    bool done = false;
  };
  using Place = std::list<Unit>::iterator;

  /// Marks the earliest unit that may go on as running. `mutex_` is held.
  std::optional<Place> Claim();

  /// Each takes `lock` held, and lets go of it meanwhile.
  void StartWorkers(std::unique_lock<std::mutex>& lock);
  void SplitFile(Place unit, std::unique_lock<std::mutex>& lock);
  void ReadBatch(Place unit, std::unique_lock<std::mutex>& lock);

  void Work(Place first);

  Context& context_;
  TableReader& reader_;
  std::span<const DataFile> files_;
  Prepare prepare_;
  int64_t budget_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Unit> units_;
  size_t next_file_ = 0;
  int64_t ready_bytes_ = 0;
  int workers_ = 0;
  bool closing_ = false;
};

}  // namespace esker
