#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/result.h"
#include "engine/split.h"
#include "table/schema.h"

namespace esker {

/// A hash of some rows that does not depend on their order, the order or letter case of the
/// columns, the width of numbers, or the file format. Tables store it, so it never changes.
class RowFingerprint {
 public:
  /// Counts the rows of `splits` as they are read. It and `schema` must outlive them.
  void Watch(std::vector<Split>& splits, const Schema& schema);

  [[nodiscard]] int64_t value() const { return static_cast<int64_t>(sum_ >> 1); }

 private:
  std::atomic<uint64_t> sum_ = 0;
};

}  // namespace esker
