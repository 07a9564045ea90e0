#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/layout_job.h"

namespace esker {

/// Hands out reads from splits, earliest partitions first, and knows from the splits' statistics
/// which partitions can get no more rows. All but Pull need the caller's lock.
class SplitQueue {
 public:
  SplitQueue(std::vector<Split> splits, const LayoutJob& job);

  /// The split to take one batch from, if any can be read now. Pull and then Return must follow.
  std::optional<size_t> Claim();

  /// Safe without the lock.
  Result<BatchPtr> Pull(size_t split);

  void Return(size_t split, const arrow::RecordBatch* batch);

  [[nodiscard]] bool finished() const { return first_unfinished_ == entries_.size(); }

  /// The value of `partition` by which partitions are completed in turn; null if there is none.
  [[nodiscard]] Value Position(const PartitionValues& partition) const;

  /// Whether no unfinished split can hold rows at this position.
  [[nodiscard]] bool IsPast(const Value& position) const;

  /// An estimate, for showing progress.
  [[nodiscard]] double share_read() const;

 private:
  struct Entry {
    Split split;
    Value earliest;  ///< Null if it is not known.
    int readers = 0;
    bool ended = false;
    int64_t bytes_counted = 0;
    std::unique_ptr<std::mutex> opening = std::make_unique<std::mutex>();
    std::optional<Result<BatchStream>> stream;
  };

  std::vector<Entry> entries_;
  std::optional<size_t> field_;  ///< Of the spec.
  size_t first_unfinished_ = 0;
  int64_t bytes_ = 0;
  int64_t bytes_read_ = 0;
};

}  // namespace esker
