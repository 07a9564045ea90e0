#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/result.h"
#include "base/thread_pool.h"
#include "engine/order/row_order.h"
#include "engine/rows/rows.h"

namespace esker {

/// Puts `rows` in `order`, and returns the sizes of the row groups that they make, each at most
/// `group_rows`. Ties keep their order. A Z-order makes its first cut in the field
/// `first_dimension`, and sorts each cell by the first field.
Result<std::vector<size_t>> Arrange(Rows& rows, const Schema& schema, const RowOrder& order,
                                    size_t group_rows, size_t first_dimension, ThreadPool& pool);

/// A Z-order's fields count alike, so any may lead. Rows that are close in time have the most in
/// common, and compress best together.
RowOrder WithTimeFirst(RowOrder order, const Schema& schema);

/// About the memory that Arrange needs for each row, its RowRef included.
int64_t ArrangeBytesPerRow(const Schema& schema, const RowOrder& order);

}  // namespace esker
