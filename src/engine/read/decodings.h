#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace esker {

// Parquet's encodings of integers. Each call returns false if the bytes are damaged or end early.

/// Readable bytes that must follow any input here, for wide loads.
inline constexpr size_t kReadPadding = 64;

/// Takes a ULEB128 number off the front of `bytes`.
[[nodiscard]] bool TakeVarint(std::string_view& bytes, uint64_t& value);

constexpr uint64_t FromZigzag(uint64_t value) { return (value >> 1) ^ (0 - (value & 1)); }

/// Runs of one value mixed with runs of packed bits, in which levels and indices are stored.
class HybridDecoder {
 public:
  HybridDecoder() = default;
  HybridDecoder(std::string_view bytes, int width) : bytes_(bytes), width_(width) {}

  [[nodiscard]] bool Next(std::span<uint32_t> out);

  /// Passes over the next `count` values if they lie in one run of `value`; otherwise over none.
  [[nodiscard]] bool SkipRun(uint32_t value, size_t count);

 private:
  [[nodiscard]] bool StartRun();

  std::string_view bytes_;
  int width_ = 0;
  const char* packed_ = nullptr;  ///< Null in a run of `repeated_`.
  uint32_t repeated_ = 0;
  size_t taken_ = 0;  ///< From the current run.
  size_t length_ = 0;
};

/// The number of values in the DELTA_BINARY_PACKED stream at the front of `bytes`.
[[nodiscard]] bool CountDeltas(std::string_view bytes, uint64_t& count);

/// Takes that stream, of exactly `out.size()` values, off the front of `bytes`.
[[nodiscard]] bool TakeDeltas(std::string_view& bytes, std::span<uint32_t> out);
[[nodiscard]] bool TakeDeltas(std::string_view& bytes, std::span<uint64_t> out);

}  // namespace esker
