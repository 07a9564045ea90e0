#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/rows/interner.h"
#include "engine/rows/rows.h"

namespace esker {

/// A column of strings, binaries or fixed-size binaries across batches, each of which may have a
/// dictionary of its own. It borrows from the batches, and is safe to share between threads.
/// Rows that are passed in must not be null.
class TextColumn {
 public:
  /// Unites the batches' dictionaries if that is less work than hashing `rows` values.
  TextColumn(const Parts& parts, size_t rows);

  /// Whether some batch is dictionary-encoded.
  [[nodiscard]] bool encoded() const { return encoded_; }

  /// Whether Encode needs no hashing.
  [[nodiscard]] bool united() const { return united_; }

  [[nodiscard]] Vector<std::string_view> Views(RowSpan rows) const;

  /// The dictionary of just these rows.
  [[nodiscard]] Dictionary<std::string_view> Encode(RowSpan rows) const;

 private:
  struct Part {
    const int32_t* indices = nullptr;  ///< Null if each row is its own entry.
    const int32_t* offsets = nullptr;  ///< Null if the entries have one width.
    const char* bytes = nullptr;
    size_t width = 0;
    size_t entries = 0;
    size_t first_id = 0;  ///< Where its entries start in `ids_`.

    [[nodiscard]] size_t EntryOf(uint32_t row) const {
      return indices == nullptr ? row : indices[row];
    }
    [[nodiscard]] std::string_view View(size_t entry) const {
      if (offsets == nullptr) return {bytes + (entry * width), width};
      return {bytes + offsets[entry], bytes + offsets[entry + 1]};
    }
  };

  void Unite();

  std::vector<Part> parts_;
  bool encoded_ = false;
  bool united_ = false;
  Vector<uint32_t> ids_;  ///< For each entry of each part, its place in `distinct_`.
  Vector<std::string_view> distinct_;
};

}  // namespace esker
