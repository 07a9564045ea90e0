#include "engine/split_queue.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "engine/rows/rows.h"

namespace esker {
namespace {

/// The field of the spec that follows time, or else the first that keeps its source's order.
std::optional<size_t> RisingField(const LayoutJob& job) {
  std::optional<size_t> found;
  for (size_t i = 0; !job.partition && i < job.spec.fields.size(); ++i) {
    const PartitionField& field = job.spec.fields[i];
    if (field.transform.kind == TransformKind::kBucket ||
        field.transform.kind > TransformKind::kHour) {
      continue;
    }
    const TypeId source = FindField(job.schema, field.source_id)->type.id;
    if (source == TypeId::kDate || IsTimestamp(source)) return i;
    if (!found && source != TypeId::kFloat && source != TypeId::kDouble) found = i;
  }
  return found;
}

}  // namespace

SplitQueue::SplitQueue(std::vector<Split> splits, const LayoutJob& job) : field_(RisingField(job)) {
  for (Split& split : splits) {
    Value earliest;
    if (field_) {
      const PartitionField& field = job.spec.fields[*field_];
      const auto stats = std::ranges::find(split.stats, field.source_id, &ColumnStats::field_id);
      if (stats != split.stats.end()) {
        earliest = ApplyTransform(field.transform, stats->lower,
                                  FindField(job.schema, field.source_id)->type);
      }
    }
    split.stats = {};
    bytes_ += split.stored_bytes;
    entries_.push_back({std::move(split), std::move(earliest)});
  }
  std::ranges::stable_sort(
      entries_, [](const Value& a, const Value& b) { return CompareValues(a, b) < 0; },
      &Entry::earliest);
}

std::optional<size_t> SplitQueue::Claim() {
  for (size_t i = first_unfinished_; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.ended || (entry.readers > 0 && !entry.split.concurrent)) continue;
    ++entry.readers;
    return i;
  }
  return std::nullopt;
}

Result<BatchPtr> SplitQueue::Pull(size_t split) {
  Entry& entry = entries_[split];
  {
    const std::scoped_lock lock(*entry.opening);
    if (!entry.stream) entry.stream = entry.split.open();
  }
  if (!*entry.stream) return std::unexpected(entry.stream->error());
  return (**entry.stream)();
}

void SplitQueue::Return(size_t split, const arrow::RecordBatch* batch) {
  Entry& entry = entries_[split];
  const Split& source = entry.split;
  int64_t bytes = source.stored_bytes - entry.bytes_counted;
  if (batch == nullptr) {
    entry.ended = true;
  } else if (source.rows > 0) {
    bytes = std::min(bytes, source.stored_bytes * batch->num_rows() / *source.rows);
  } else {
    bytes = std::min(bytes / 2, BatchBytes(*batch));
  }
  entry.bytes_counted += bytes;
  bytes_read_ += bytes;
  if (--entry.readers == 0 && entry.ended) {
    entry.stream.reset();
    entry.split.open = nullptr;
  }
  while (!finished() && entries_[first_unfinished_].ended &&
         entries_[first_unfinished_].readers == 0) {
    ++first_unfinished_;
  }
}

Value SplitQueue::Position(const PartitionValues& partition) const {
  return field_ ? partition[*field_] : Value();
}

bool SplitQueue::IsPast(const Value& position) const {
  if (finished()) return true;
  return !IsNull(position) && CompareValues(position, entries_[first_unfinished_].earliest) < 0;
}

double SplitQueue::share_read() const {
  if (finished()) return 1;
  return static_cast<double>(bytes_read_) / static_cast<double>(std::max<int64_t>(1, bytes_));
}

}  // namespace esker
