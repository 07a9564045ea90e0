#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/result.h"
#include "store/store.h"
#include "table/data_file.h"

namespace roaring::api {
struct roaring64_bitmap_s;
}

namespace esker {

/// A set of row positions in one file. Safe to share between threads once filled.
class Positions {
 public:
  Positions();

  /// Reads a deletion vector of either format, checking its frame, checksum, structure and count.
  static Result<Positions> ReadVector(Store& store, const DeleteFile& vector);

  void Add(uint64_t position);

  /// Whether all lie below `rows`.
  [[nodiscard]] bool FitsIn(int64_t rows) const;
  [[nodiscard]] int64_t bytes() const;

  /// Zeroes the members in `mask`, which starts at row `first`.
  void Clear(int64_t first, std::span<uint8_t> mask) const;

 private:
  struct Free {
    void operator()(roaring::api::roaring64_bitmap_s* bitmap) const;
  };

  static Result<Positions> Decode(std::string_view bytes, int64_t count);
  bool ReadPortable(std::string_view bytes);

  std::unique_ptr<roaring::api::roaring64_bitmap_s, Free> bitmap_;
};

}  // namespace esker
