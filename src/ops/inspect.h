#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"

namespace esker {

/// Where a row group's keys lie among all of the table's, from 0 (the lowest) to 1.
struct KeyRange {
  float from = 0;
  float to = 1;
  int file = 0;  ///< Counts up within the partition.
};

struct PartitionHealth {
  std::string name;  ///< Empty for an unpartitioned table.
  int spec_id = 0;
  PartitionValues values;
  std::vector<int64_t> file_bytes;
  int64_t bytes = 0;
  std::optional<int64_t> rows;  ///< Stored rows, deleted ones included.

  /// Groups of files that were ordered together. Another writer's file is a run by itself.
  int64_t runs = 0;
  /// The share of its files whose key range overlaps another's; unset if the table has no order.
  std::optional<double> overlap;
  /// Exact for deletion vectors; each row of a delete file counts as one deleted row.
  double deleted_share = 0;

  /// The days that it covers, from the first to just before the second.
  std::optional<std::pair<int64_t, int64_t>> days;
  /// Of the first sort column, for the files whose footers were read.
  std::vector<KeyRange> key_ranges;

  std::string action;  ///< What optimize would do; empty for nothing.
  std::string reason;
};

/// The share of the table's bytes that an equality filter on a sort column must read, judging by
/// bounds alone, as the mean over values drawn from the table.
struct LookupCost {
  std::string column;
  double by_files = 1;
  double by_row_groups = 1;
};

struct Inspection {
  TablePtr table;
  std::string partition_spec;
  std::string sort_order;
  std::vector<VersionInfo> snapshots;  ///< Oldest first.
  std::vector<PartitionHealth> partitions;
  std::vector<LookupCost> lookups;
  int64_t files = 0;
  int64_t bytes = 0;
  std::optional<int64_t> rows;

  int64_t partitions_to_rewrite = 0;
  int64_t files_to_rewrite = 0;
  int64_t bytes_to_rewrite = 0;
  std::string optimize_refusal;  ///< Why optimize cannot run on this table, if it cannot.
};

/// How healthy a table's layout is. It reads the metadata, a bounded sample of footers and of the
/// sort columns, and changes nothing.
Result<Inspection> Inspect(Context& context, TablePtr table);

Json ToJson(const Inspection& inspection);
std::string ToText(const Inspection& inspection);

/// One page that needs no other file and runs no script.
std::string ToHtml(const Inspection& inspection);

}  // namespace esker
