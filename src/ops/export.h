#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "input/input.h"
#include "ops/context.h"
#include "ops/open_table.h"
#include "ops/table_layout.h"

namespace esker {

struct ExportOptions {
  std::string to;
  NewTableOptions new_table;
  LayoutRequest layout;
  std::optional<std::string> batch_id;
  std::optional<std::string> replace_where;
  InputHints hints;
};

struct ExportReport {
  TablePtr table;  ///< A version that holds the rows.
  std::string partition_spec;
  std::string sort_order;
  int64_t rows = 0;
  int64_t files_added = 0;
  int64_t files_removed = 0;
  int64_t bytes_added = 0;
  bool already_committed = false;
};

Json ToJson(const ExportReport& report);

/// A plan's column, for InputOptions::declared.
Result<Field> DeclaredField(const PlanColumn& column);

/// Warns if `partitioning` makes so many files of so few bytes that reading them will be slow.
void WarnOfTinyFiles(Context& context, std::string_view partitioning, int64_t files, int64_t bytes);

/// Lays out the rows of `inputs` (files, folders or one table) and adds them to the table, which it
/// creates if need be, in one commit. After any failure but kCommitUnknown the table is unchanged.
Result<ExportReport> Export(Context& context, const std::vector<std::string>& inputs,
                            const ExportOptions& options);

/// The same for an Arrow stream.
Result<ExportReport> Export(Context& context, std::shared_ptr<arrow::RecordBatchReader> rows,
                            const ExportOptions& options);

/// The same for a table and an input that are open already; `to`, `new_table` and `hints` are
/// unused.
Result<ExportReport> Export(Context& context, TablePtr table, Input& input,
                            const ExportOptions& options);

}  // namespace esker
