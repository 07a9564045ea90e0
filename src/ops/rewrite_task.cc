#include "ops/rewrite_task.h"

#include <algorithm>
#include <ranges>

#include "engine/read/hybrid_calendar.h"
#include "engine/read/table_reader.h"
#include "ops/table_input.h"

namespace esker {
namespace {

Result<std::vector<FileLayout>> ReadLayouts(const RewriteTask& task, const TableInfo& table,
                                            const EngineEnv& env) {
  std::vector<FileLayout> layouts(task.inputs.size());
  ESKER_TRY(env.pool->ForEach(layouts.size(), [&](size_t file) -> Result<void> {
    layouts[file] = ESKER_TRY(ReadFileLayout(env.store, table, task.inputs[file]));
    return {};
  }));
  return layouts;
}

void KeepBloomFilters(std::span<const FileLayout> layouts, std::vector<int>& field_ids) {
  for (const FileLayout& layout : layouts) {
    for (const int id : layout.bloom_field_ids) {
      if (!std::ranges::contains(field_ids, id)) field_ids.push_back(id);
    }
  }
}

Result<std::vector<Split>> SplitInputs(const RewriteTask& task, std::span<const FileLayout> layouts,
                                       TableReader& reader, const EngineEnv& env) {
  if (task.derived.empty()) return SplitFiles(reader, task.inputs, *env.pool);
  std::vector<std::vector<Split>> of_file(task.inputs.size());
  ESKER_TRY(env.pool->ForEach(of_file.size(), [&](size_t file) -> Result<void> {
    std::vector<DerivedColumn> filled = task.derived;
    std::erase_if(filled, [&](const DerivedColumn& column) {
      return column.given == DerivedColumn::Given::kKeptWithNulls &&
             std::ranges::contains(layouts[file].stored_field_ids, column.column_id);
    });
    of_file[file] = ESKER_TRY(reader.SplitFile(task.inputs[file]));
    return DeriveColumns(of_file[file], task.job.schema, filled);
  }));
  return of_file | std::views::join | std::views::as_rvalue | std::ranges::to<std::vector>();
}

}  // namespace

Result<void> CheckRowCounts(std::span<const DataFile> inputs, const ReadCounts& counts,
                            std::span<const DataFile> outputs) {
  int64_t listed = 0;
  bool all_listed = true;
  for (const DataFile& file : inputs) {
    listed += file.rows.value_or(0);
    all_listed &= file.rows.has_value();
  }
  int64_t written = 0;
  for (const DataFile& file : outputs) written += *file.rows;
  const int64_t stored = all_listed ? listed : counts.stored_rows.load();
  const int64_t live = stored - counts.deleted_rows;
  if (stored == counts.stored_rows && live == written) return {};
  return Fail(
      ErrorKind::kCorrupt,
      "{} and the files beside it have {} live rows, but {} were read; nothing is committed",
      inputs.front().path, live, written);
}

Result<std::vector<DataFile>> RunTask(const RewriteTask& task, const EngineEnv& env) {
  const TableInfo table{.name = task.table_name,
                        .shape = {.schema = task.table_schema},
                        .specs = {{task.input_spec.id, task.input_spec}},
                        .can = task.can,
                        .lineage_fields = task.lineage_fields};
  LayoutJob job = task.job;
  const std::vector<FileLayout> layouts = ESKER_TRY(ReadLayouts(task, table, env));
  KeepBloomFilters(layouts, job.files.bloom_field_ids);
  const auto reader = TableReader::Make(env.store, table, {job.schema});
  std::vector<Split> splits = ESKER_TRY(SplitInputs(task, layouts, *reader, env));
  std::vector<DataFile> outputs = ESKER_TRY(LayOut(std::move(splits), job, env));
  const auto complete = CheckRowCounts(task.inputs, reader->counts(), outputs).and_then([&] {
    return CheckNoHybridCalendar(env.store, task.inputs, job.schema, outputs);
  });
  if (!complete) DiscardFiles(*env.store, outputs);
  ESKER_TRY(complete);
  for (DataFile& file : outputs) {
    std::erase_if(file.stats, [&](const ColumnStats& stats) {
      return std::ranges::contains(task.lineage_fields, stats.field_id, &Field::id);
    });
  }
  return outputs;
}

}  // namespace esker
