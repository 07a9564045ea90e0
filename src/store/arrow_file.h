#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <memory>

#include "store/store.h"

namespace esker {

/// `reader` as a file for Arrow and Parquet. Its failures come back whole through FromArrow.
/// `WillNeed` is `WillRead`, and asynchronous reads run at once on the caller. Buffers come from
/// `pool`, or from Arrow's default.
std::shared_ptr<arrow::io::RandomAccessFile> AsArrowFile(std::shared_ptr<ObjectReader> reader,
                                                         arrow::MemoryPool* pool = nullptr);

}  // namespace esker
