#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "engine/layout_job.h"
#include "ops/context.h"
#include "ops/derived_column.h"
#include "table/table.h"

namespace esker {

struct ReadCounts;

/// Some files of a table, and how to write their live rows anew. It holds no credentials and none
/// of the table's properties, and running it twice only leaves unused files.
struct RewriteTask {
  std::string table_name;
  Schema table_schema;
  std::vector<Field> lineage_fields;
  Capabilities can;
  PartitionSpec input_spec;
  std::vector<DataFile> inputs;
  std::vector<DerivedColumn> derived;
  LayoutJob job;
};

/// Returns the new files, which hold exactly as many rows as were live in the inputs.
Result<std::vector<DataFile>> RunTask(const RewriteTask& task, const EngineEnv& env);

/// Counts what was decoded against what the table says, and what survived against what was written.
Result<void> CheckRowCounts(std::span<const DataFile> inputs, const ReadCounts& counts,
                            std::span<const DataFile> outputs);

/// Bytes that only the same release of Esker reads.
std::string SerialiseTask(const RewriteTask& task);

/// Runs such a task, and returns bytes for ParseTaskResult.
Result<std::string> RunSerialisedTask(Context& context, std::string_view task);
Result<std::vector<DataFile>> ParseTaskResult(std::string_view result);

}  // namespace esker
