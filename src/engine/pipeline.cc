#include <arrow/record_batch.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/limits.h"
#include "engine/layout_job.h"
#include "engine/order/arrange.h"
#include "engine/partition_writer.h"
#include "engine/route.h"
#include "engine/split_queue.h"

namespace esker {
namespace {

// Rows are numbered in 32 bits while they are ordered.
constexpr int64_t kMostRowsInMemory = int64_t{1} << 31;

/// A batch that was read. Its memory counts until the last partition with rows in it lets go.
struct HeldBatch {
  HeldBatch(BatchPtr batch, size_t split, std::atomic<int64_t>& held)
      : batch(std::move(batch)), bytes(BatchBytes(*this->batch)), split(split), held_(held) {
    held_ += bytes;
  }
  HeldBatch(const HeldBatch&) = delete;
  HeldBatch& operator=(const HeldBatch&) = delete;
  ~HeldBatch() { held_ -= bytes; }

  BatchPtr batch;
  int64_t bytes;
  size_t split;

 private:
  std::atomic<int64_t>& held_;
};

struct Partition {
  struct Piece {
    std::shared_ptr<HeldBatch> held;
    std::vector<uint32_t> rows;  ///< As in RoutedRows.
  };

  PartitionValues values;
  SpilledRows spilled;
  std::vector<Piece> pieces;
  int64_t held_rows = 0;

  /// In the order of the input, whichever thread read first.
  void SortPieces() {
    std::ranges::stable_sort(pieces, {}, [](const Piece& piece) { return piece.held->split; });
  }
};

/// The calling thread only decides what runs next; the pool does the work.
class Pipeline {
 public:
  Pipeline(std::vector<Split> splits, Output& output)
      : output_(output),
        job_(output.job),
        env_(output.env),
        queue_(std::move(splits), job_),
        spill_(std::min(kBatchBytes, env_.memory_bytes / 32)) {
    memory_.bytes_per_row = ArrangeBytesPerRow(job_.schema, job_.order) + sizeof(uint32_t);
    // The rest is for batches being decoded, row groups being encoded, and the allocator's slack.
    memory_.limit = std::min(env_.memory_bytes / 4 * 3, kMostRowsInMemory * memory_.bytes_per_row);
  }

  /// Returns the number of rows read.
  Result<int64_t> Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      if (result_ && env_.stop.stop_requested()) {
        result_ = Fail(ErrorKind::kUnavailable, "stopped on request");
      }
      CollectComplete();
      const bool done = !result_ || (queue_.finished() && complete_.empty());
      if (done && running_ == 0) break;
      if (!done && running_ < env_.pool->parallelism() && StartNext(lock)) continue;
      if (running_ > 0) {
        changed_.wait(lock);
      } else {
        // Nothing can start for lack of memory, and nothing that runs will free any.
        result_ = Catching(ErrorKind::kUnavailable, "spill", [&] { return SpillAll(); });
      }
    }
    ESKER_TRY(result_);
    return rows_read_;
  }

 private:
  using OpenKey = PartitionValues;  ///< The partition's position, then its values.

  [[nodiscard]] int64_t Used() const { return memory_.Weigh(held_bytes_, held_rows_) + reserved_; }

  void CollectComplete() {
    // Null positions sort first, and are complete only at the end.
    auto next = queue_.finished() ? open_.begin() : open_.lower_bound({Value(false)});
    while (next != open_.end() && queue_.IsPast(next->first.front())) {
      complete_.push_back(std::move(next->second));
      next = open_.erase(next);
    }
  }

  bool StartNext(std::unique_lock<std::mutex>& lock) {
    if (complete_.empty()) return StartRead(lock);
    Partition& next = complete_.front();
    const int64_t spilled = memory_.Weigh(next.spilled);
    const int64_t needed = std::min(spilled, memory_.limit);
    if (spilled > 0 && Used() + needed > memory_.limit) return false;
    auto partition = std::make_shared<Partition>(std::move(next));
    complete_.pop_front();
    Start(lock, needed, [this, partition] { return WritePartition(*partition); });
    return true;
  }

  bool StartRead(std::unique_lock<std::mutex>& lock) {
    const int64_t needed = std::min(2 * kBatchBytes, memory_.limit / 4);
    if (Used() + needed > memory_.limit) return false;
    const std::optional<size_t> split = queue_.Claim();
    if (split) Start(lock, needed, [this, split] { return Read(*split); });
    return split.has_value();
  }

  void Start(std::unique_lock<std::mutex>& lock, int64_t memory,
             std::function<Result<void>()> work) {
    ++running_;
    reserved_ += memory;
    lock.unlock();
    env_.pool->Submit([this, memory, work = std::move(work)]() mutable {
      auto result = Catching(ErrorKind::kUnavailable, "laying out rows", work);
      work = nullptr;
      const std::scoped_lock done(mutex_);
      if (result_) result_ = std::move(result);
      --running_;
      reserved_ -= memory;
      changed_.notify_one();
    });
    lock.lock();
  }

  Result<void> Read(size_t split) {
    const BatchPtr batch = ESKER_TRY(queue_.Pull(split));
    std::vector<RoutedRows> routed;
    std::shared_ptr<HeldBatch> held;
    if (batch && batch->num_rows() > 0) {
      if (job_.partition) {
        routed.push_back({*job_.partition});
      } else {
        routed = ESKER_TRY(Route(*batch, job_.schema, job_.spec));
      }
      held = std::make_shared<HeldBatch>(batch, split, held_bytes_);
    }
    const std::scoped_lock lock(mutex_);
    for (RoutedRows& rows : routed) ESKER_TRY(Keep(held, std::move(rows)));
    if (batch) rows_read_ += batch->num_rows();
    queue_.Return(split, batch.get());
    ShowProgress();
    return {};
  }

  Result<void> Keep(const std::shared_ptr<HeldBatch>& held, RoutedRows routed) {
    OpenKey key = routed.partition;
    key.insert(key.begin(), queue_.Position(routed.partition));
    const auto [found, is_new] = open_.try_emplace(std::move(key));
    Partition& partition = found->second;
    if (is_new) partition.values = std::move(routed.partition);
    if (is_new && ++partitions_ > kMaxPartitionsPerExport) {
      return Fail(ErrorKind::kLimitExceeded,
                  "the rows fall into over {} partitions of {}; choose a coarser layout",
                  kMaxPartitionsPerExport, DescribeSpec(job_.spec, job_.schema));
    }
    const int64_t all = held->batch->num_rows();
    const int64_t rows = routed.rows.empty() ? all : std::ssize(routed.rows);
    partition.held_rows += rows;
    held_rows_ += rows;
    partition.pieces.push_back({held, std::move(routed.rows)});
    return {};
  }

  Result<void> WritePartition(Partition& partition) {
    partition.SortPieces();
    Rows rows;
    rows.refs.reserve(partition.held_rows);
    for (Partition::Piece& piece : partition.pieces) {
      rows.Add(piece.held->batch, piece.held->bytes, std::exchange(piece.rows, {}));
    }
    PartitionWriter writer(output_, spill_, memory_, partition.values, [this](int64_t written) {
      const std::scoped_lock lock(mutex_);
      rows_written_ += written;
      ShowProgress();
    });
    auto result = writer.Write(partition.spilled, std::move(rows));
    held_rows_ -= partition.held_rows;
    return result;
  }

  /// Partitions share batches, so only spilling all of them is sure to free memory. It also makes
  /// each partition's pieces on disk as large as they can be.
  Result<void> SpillAll() {
    std::vector<Partition*> partitions;
    partitions.reserve(open_.size() + complete_.size());
    for (auto& [key, partition] : open_) partitions.push_back(&partition);
    for (Partition& partition : complete_) partitions.push_back(&partition);
    std::vector<BatchPtr> batches;
    std::unordered_map<const HeldBatch*, uint32_t> numbers;
    Vector<RowRef> refs;
    refs.reserve(held_rows_);
    std::vector<SpillFile::Portion> portions;
    for (Partition* partition : partitions) {
      partition->SortPieces();
      for (const Partition::Piece& piece : partition->pieces) {
        const auto [known, is_new] = numbers.try_emplace(piece.held.get(), batches.size());
        if (is_new) batches.push_back(piece.held->batch);
        const auto all =
            static_cast<uint32_t>(piece.rows.empty() ? piece.held->batch->num_rows() : 0);
        for (uint32_t row = 0; row < all; ++row) refs.push_back({known->second, row});
        for (const uint32_t row : piece.rows) refs.push_back({known->second, row});
      }
      portions.push_back({RowSpan(refs).last(partition->held_rows), &partition->spilled});
    }
    ESKER_TRY(spill_.Write(batches, portions, held_bytes_, *env_.pool));
    for (Partition* partition : partitions) {
      partition->pieces = {};
      partition->held_rows = 0;
    }
    held_rows_ = 0;
    return {};
  }

  /// Reading is taken for a third of the work.
  void ShowProgress() const {
    if (!env_.on_progress || rows_read_ == 0) return;
    const double written = static_cast<double>(rows_written_) / static_cast<double>(rows_read_);
    env_.on_progress(queue_.share_read() * (1 + (2 * written)) / 3);
  }

  Output& output_;
  const LayoutJob& job_;
  const EngineEnv& env_;
  MemoryScale memory_;
  std::atomic<int64_t> held_bytes_ = 0;
  std::atomic<int64_t> held_rows_ = 0;

  std::mutex mutex_;  ///< Guards all below.
  std::condition_variable changed_;
  SplitQueue queue_;
  SpillFile spill_;
  std::map<OpenKey, Partition, PartitionLess> open_;
  std::deque<Partition> complete_;
  int running_ = 0;
  int64_t reserved_ = 0;
  int64_t partitions_ = 0;
  int64_t rows_read_ = 0;
  int64_t rows_written_ = 0;
  Result<void> result_;
};

}  // namespace

Result<std::vector<DataFile>> LayOut(std::vector<Split> splits, const LayoutJob& job,
                                     const EngineEnv& env) {
  const auto output = ESKER_TRY(Output::Make(job, env));
  const int64_t rows_read = ESKER_TRY(Pipeline(std::move(splits), *output).Run());
  std::vector<DataFile> files = ESKER_TRY(output->Finish());
  int64_t rows_written = 0;
  for (const DataFile& file : files) rows_written += *file.rows;
  if (rows_written == rows_read) return files;
  DiscardFiles(*env.store, files);
  return Fail(ErrorKind::kCorrupt, "{} rows were read but {} written; nothing is committed",
              rows_read, rows_written);
}

}  // namespace esker
