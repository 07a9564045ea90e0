#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "table/predicate.h"

namespace esker {

/// One byte a row: 1 to keep it, 0 to drop it.
using RowMask = std::vector<uint8_t>;

/// The rows that match, in a batch of `schema`, which has the predicate's fields.
Result<RowMask> MatchRows(const Predicate& predicate, const arrow::RecordBatch& batch,
                          const Schema& schema);

}  // namespace esker
