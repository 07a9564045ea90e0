#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/result.h"
#include "base/units.h"
#include "table/data_file.h"

namespace esker {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

/// Readers aim at batches of this decoded size, however wide the rows.
inline constexpr int64_t kBatchBytes = 8 * kMiB;

/// The next batch, in the form of table/arrow_schema.h; null at the end, and ever after.
using BatchStream = std::function<Result<BatchPtr>()>;

/// A piece of some rows that can be read by itself. It holds no open file until it is opened.
struct Split {
  /// Called at most once. The work happens on the calling thread.
  std::function<Result<BatchStream>()> open;

  /// Whether several threads may pull from the one stream at once.
  bool concurrent = false;

  std::optional<int64_t> rows;     ///< At most this many.
  int64_t stored_bytes = 0;        ///< For showing progress.
  std::vector<ColumnStats> stats;  ///< Whatever is known without reading it.
};

}  // namespace esker
