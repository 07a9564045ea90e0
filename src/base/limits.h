#pragma once

#include <cstdint>

#include "base/units.h"

namespace esker {

// Past any of these, work stops at once with kLimitExceeded. docs/guarantees.md lists them.

/// Levels in a column's type.
inline constexpr int kMaxTypeDepth = 64;

/// Levels in a JSON or YAML document, an Avro schema or a filter.
inline constexpr int kMaxNesting = 256;

/// Columns in a table, nested ones included.
inline constexpr int kMaxColumns = 20'000;

/// One row of text input, and one value anywhere.
inline constexpr int64_t kMaxRowBytes = 256 * kMiB;

/// A storage plan, or a filter's text.
inline constexpr int64_t kMaxTypedTextBytes = 4 * kMiB;

/// One metadata file, manifest, log entry or deletion vector, once decompressed.
inline constexpr int64_t kMaxMetadataBytes = 1 * kGiB;

/// Partitions that one export may write.
inline constexpr int64_t kMaxPartitionsPerExport = 200'000;

}  // namespace esker
