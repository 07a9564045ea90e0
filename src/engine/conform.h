#pragma once

#include "base/result.h"
#include "engine/split.h"
#include "table/schema.h"

namespace esker {

/// Which of a field's defaults stands in for it where it is missing.
enum class Missing : uint8_t { kInitialDefault, kWriteDefault };

/// Turns a batch of `from` into one of `to`, matching fields by id at every depth (the parts of a
/// list, map or variant by their role) and widening types exactly. Columns that already fit are
/// shared, dictionaries included. Fails with kSchemaMismatch, naming the column.
Result<BatchPtr> Conform(const BatchPtr& batch, const Schema& from, const Schema& to,
                         Missing missing);

}  // namespace esker
