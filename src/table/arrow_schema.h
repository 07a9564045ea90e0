#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "base/result.h"
#include "table/schema.h"

namespace esker {

// Rows in memory have one Arrow form for each type: boolean, int8 to int64, float32, float64,
// decimal128, date32, time64[us], timestamp[us or ns, "UTC" or no zone], utf8, binary (geometry and
// geography too), fixed_size_binary (16 for a uuid), null, struct (a variant too), list and map.
// The one freedom: a top-level utf8 or binary column may be dictionary-encoded with int32 indices
// and no null in its dictionary, in some batches and not in others.

std::shared_ptr<arrow::DataType> ToArrowType(const Field& field);

/// With logical names, and no metadata.
std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema);

/// One value of a primitive array in the form above.
Value ValueAt(const arrow::Array& array, int64_t row);

/// `rows` copies of `value`, which is null unless `field` is primitive.
Result<std::shared_ptr<arrow::Array>> RepeatValue(const Value& value, const Field& field,
                                                  int64_t rows);

/// The field `id` of a batch of `schema`, reached through structs; null where a parent is null.
Result<std::shared_ptr<arrow::Array>> ColumnById(const arrow::RecordBatch& batch,
                                                 const Schema& schema, int id);

}  // namespace esker
