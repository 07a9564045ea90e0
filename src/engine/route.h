#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "engine/split.h"
#include "table/layout.h"

namespace esker {

struct RoutedRows {
  PartitionValues partition;
  std::vector<uint32_t> rows;  ///< Rising. Empty if it has the whole batch.
};

/// Divides the rows of a batch of `schema` among the partitions of `spec`.
Result<std::vector<RoutedRows>> Route(const arrow::RecordBatch& batch, const Schema& schema,
                                      const PartitionSpec& spec);

}  // namespace esker
