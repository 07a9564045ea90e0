#include "ops/scan_queue.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

namespace esker {
namespace {

/// Each holds a footer.
constexpr size_t kMaxUnitsAhead = 256;

}  // namespace

ScanQueue::ScanQueue(Context& context, TableReader& reader, std::span<const DataFile> files,
                     Prepare prepare)
    : context_(context),
      reader_(reader),
      files_(files),
      prepare_(std::move(prepare)),
      budget_(std::min(context.settings().memory_bytes / 4,
                       2 * kBatchBytes * context.pool().parallelism())) {}

ScanQueue::~ScanQueue() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.wait(lock, [this] { return workers_ == 0; });
}

Result<std::optional<ScanPiece>> ScanQueue::Next() {
  std::unique_lock lock(mutex_);
  while (true) {
    ESKER_TRY(context_.CheckStop());
    StartWorkers(lock);
    if (units_.empty() && next_file_ == files_.size()) return std::nullopt;
    if (units_.empty()) continue;
    Unit& head = units_.front();
    if (!head.ready.empty()) {
      auto [piece, bytes] = std::move(head.ready.front());
      head.ready.pop_front();
      ready_bytes_ -= bytes;
      StartWorkers(lock);
      return std::move(piece);
    }
    if (head.failure) return std::unexpected(*head.failure);
    if (head.done) {
      units_.pop_front();
    } else if (workers_ > 0) {
      changed_.wait(lock);
    }
  }
}

double ScanQueue::ShareDone() const {
  const std::scoped_lock lock(mutex_);
  if (files_.empty()) return 1;
  return static_cast<double>(units_.empty() ? next_file_ : units_.front().file) / files_.size();
}

std::optional<ScanQueue::Place> ScanQueue::Claim() {
  if (closing_) return std::nullopt;
  auto unit = std::ranges::find_if(
      units_, [](const Unit& known) { return known.failure || (!known.running && !known.done); });
  if (unit != units_.end() && unit->failure) return std::nullopt;
  // The consumer must never wait for room that only later rows are taking up.
  const bool awaited = unit == units_.begin() && (units_.empty() || unit->ready.empty());
  if (ready_bytes_ >= budget_ && !awaited) return std::nullopt;
  if (unit == units_.end()) {
    if (next_file_ == files_.size() || units_.size() >= kMaxUnitsAhead) return std::nullopt;
    unit = units_.insert(unit, Unit{.file = next_file_++});
  }
  unit->running = true;
  return unit;
}

void ScanQueue::StartWorkers(std::unique_lock<std::mutex>& lock) {
  for (int idle = context_.pool().parallelism() - workers_; idle > 0; --idle) {
    const std::optional<Place> unit = Claim();
    if (!unit) return;
    ++workers_;
    lock.unlock();
    context_.pool().Submit([this, first = *unit] { Work(first); });
    lock.lock();
  }
}

void ScanQueue::Work(Place first) {
  std::unique_lock lock(mutex_);
  for (std::optional<Place> unit = first; unit; unit = Claim()) {
    if ((*unit)->split) {
      ReadBatch(*unit, lock);
    } else {
      SplitFile(*unit, lock);
    }
    changed_.notify_all();
  }
  --workers_;
  changed_.notify_all();
}

void ScanQueue::SplitFile(Place unit, std::unique_lock<std::mutex>& lock) {
  const DataFile& file = files_[unit->file];
  lock.unlock();
  auto splits = Catching(ErrorKind::kCorrupt, file.path, [&]() -> Result<std::vector<Split>> {
    ESKER_TRY(context_.CheckStop());
    return reader_.SplitFile(file);
  });
  lock.lock();
  if (!splits) {
    unit->failure = std::move(splits).error();
    return;
  }
  for (Split& split : *splits) units_.insert(unit, {.file = unit->file, .split = std::move(split)});
  units_.erase(unit);
}

void ScanQueue::ReadBatch(Place unit, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  int64_t bytes = 0;
  auto piece = Catching(
      ErrorKind::kCorrupt, files_[unit->file].path, [&]() -> Result<std::optional<ScanPiece>> {
        if (!unit->stream) unit->stream = ESKER_TRY(unit->split->open());
        const BatchPtr batch = ESKER_TRY(unit->stream());
        if (batch == nullptr) return std::nullopt;
        ScanPiece prepared = ESKER_TRY(prepare_(batch));
        bytes = kKiB + std::ssize(prepared.text) +
                (prepared.batch ? arrow::util::TotalBufferSize(*prepared.batch) : 0);
        return prepared;
      });
  lock.lock();
  unit->running = false;
  if (!piece) {
    unit->failure = std::move(piece).error();
  } else if (*piece) {
    unit->ready.emplace_back(**std::move(piece), bytes);
    ready_bytes_ += bytes;
  } else if (unit->ready.empty()) {
    units_.erase(unit);
  } else {
    unit->done = true;
  }
}

}  // namespace esker
