#pragma once

#include "base/result.h"
#include "engine/split.h"
#include "table/schema.h"

namespace esker {

/// Which of a field's defaults stands in for it where it is missing.
enum class Missing : uint8_t { kInitialDefault, kWriteDefault };

/// Whether Conform takes `from` as `to`: a widening, or another way in which files store the same
/// values (text as bytes, a byte as an int, INT96 as any timestamp). It checks each value.
bool CanConform(const Type& from, const Type& to);

/// Turns a batch of `from` into one of `to`, matching fields by id at every depth (the parts of a
/// list, map or variant by their role) and widening types exactly. Columns that already fit are
/// shared, dictionaries included. Fails with kSchemaMismatch, naming the column.
Result<BatchPtr> Conform(const BatchPtr& batch, const Schema& from, const Schema& to,
                         Missing missing);

}  // namespace esker
