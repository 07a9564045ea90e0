#pragma once

#include <cstdint>
#include <span>

#include "engine/write/bytes.h"

namespace esker {

// Parquet's encodings of integers. Each appends to `out`.

/// The hybrid of runs and bit packing, for values of `width` bits.
void EncodeHybrid(std::span<const uint8_t> values, int width, Bytes& out);
void EncodeHybrid(std::span<const uint32_t> values, int width, Bytes& out);

/// One run of the hybrid: `count` times `value`.
void EncodeRun(uint32_t value, size_t count, int width, Bytes& out);

/// DELTA_BINARY_PACKED.
void EncodeDeltas(std::span<const int32_t> values, Bytes& out);
void EncodeDeltas(std::span<const int64_t> values, Bytes& out);

/// PLAIN booleans, given as 0 and 1.
void EncodeBits(std::span<const uint8_t> values, Bytes& out);

}  // namespace esker
