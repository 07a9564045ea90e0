#pragma once

#include <string>
#include <vector>

#include "table/layout.h"

namespace esker {

/// How the rows of a partition are arranged. With no fields they stay as they came.
struct RowOrder {
  std::vector<SortField> fields;
  bool z_order = false;  ///< Cells over the fields, rather than a sort by them.

  bool operator==(const RowOrder&) const = default;
};

/// "id, created_at", "zorder(a, b)" or "unsorted".
inline std::string DescribeOrder(const RowOrder& order, const Schema& schema) {
  const std::string columns = DescribeSort(order.fields, schema);
  return order.z_order ? "zorder(" + columns + ")" : columns;
}

}  // namespace esker
