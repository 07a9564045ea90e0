#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/inspect.h"

namespace esker {

// Wording that the terminal and the page share.

using TextRow = std::vector<std::string>;

/// "1,234 files"
std::string Counted(int64_t count, std::string_view noun);
std::string Percent(double share);

std::string_view PartitionLabel(const PartitionHealth& partition);

/// "iceberg v2, version 12"
std::string DescribeFormat(const TableInfo& table);
std::string DescribeOptimize(const Inspection& inspection);

/// Each starts with its heading. Of the snapshots only the newest are given.
std::vector<TextRow> PartitionRows(const Inspection& inspection);
std::vector<TextRow> SnapshotRows(const Inspection& inspection);
std::vector<TextRow> LookupRows(const Inspection& inspection);

}  // namespace esker
