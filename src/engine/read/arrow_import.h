#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "base/result.h"
#include "engine/read/parquet_file.h"
#include "table/schema.h"

namespace esker {

/// The narrowest of our types that holds every value of an Arrow field, with ids of 0. A duration
/// becomes a long that counts its unit. Fails with kUnsupported, naming the column.
Result<Field> ImportField(const arrow::Field& source, bool keep_nanoseconds);

/// A top-level column in any Arrow form, as `field` in the form of table/arrow_schema.h. `field`
/// is what ImportField gave, or has the same layout. What already fits is shared. A value that
/// would change is kInvalidInput, naming the column, unless `loss` allows it.
Result<std::shared_ptr<arrow::Array>> ImportColumn(const std::shared_ptr<arrow::Array>& column,
                                                   const Field& field, const AllowedLoss& loss);

}  // namespace esker
