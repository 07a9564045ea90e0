#pragma once

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <parquet/arrow/writer.h>

#include <string>
#include <utility>
#include <vector>

#include "engine/split.h"
#include "support/results.h"

namespace esker {

inline std::shared_ptr<arrow::Array> JsonArray(const std::shared_ptr<arrow::DataType>& type,
                                               std::string_view json) {
  return arrow::json::ArrayFromJSONString(type, json).ValueOrDie();
}

inline std::shared_ptr<arrow::Table> TableOf(
    const std::vector<std::pair<std::string, std::shared_ptr<arrow::Array>>>& columns) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const auto& [name, array] : columns) {
    fields.push_back(arrow::field(name, array->type()));
    arrays.push_back(array);
  }
  return arrow::Table::Make(arrow::schema(fields), arrays);
}

/// `table` as the bytes of a Parquet file, written by Arrow alone.
inline std::string ParquetBytes(
    const arrow::Table& table,
    std::shared_ptr<parquet::WriterProperties> properties = parquet::default_writer_properties(),
    std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties =
        parquet::default_arrow_writer_properties()) {
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  PARQUET_THROW_NOT_OK(parquet::arrow::WriteTable(table, arrow::default_memory_pool(), sink,
                                                  properties->max_row_group_length(), properties,
                                                  std::move(arrow_properties)));
  return sink->Finish().ValueOrDie()->ToString();
}

inline Result<std::vector<BatchPtr>> AllBatches(const Result<BatchStream>& opened) {
  const BatchStream stream = ESKER_TRY(opened);
  std::vector<BatchPtr> batches;
  while (BatchPtr batch = ESKER_TRY(stream())) {
    PARQUET_THROW_NOT_OK(batch->ValidateFull());
    batches.push_back(std::move(batch));
  }
  return batches;
}

}  // namespace esker
