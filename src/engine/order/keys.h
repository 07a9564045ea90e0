#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "engine/rows/interner.h"
#include "engine/rows/rows.h"
#include "table/layout.h"

namespace esker {

/// For each row a number of `bits` bits that sorts as its key does, direction and nulls included.
struct Codes {
  Vector<uint64_t> of_row;
  int bits = 0;
};

/// One sort field of some rows, in a form that compares across any batches.
class Keys {
 public:
  /// It borrows from `rows`.
  static Result<Keys> Read(const Rows& rows, const Schema& schema, const SortField& field);

  /// Our row `row` against row `other_row` of `other`, in the field's order.
  [[nodiscard]] std::strong_ordering Compare(size_t row, const Keys& other,
                                             size_t other_row) const {
    const bool null = IsNull(row);
    const bool other_null = other.IsNull(other_row);
    if (null || other_null) return nulls_first_ ? other_null <=> null : null <=> other_null;
    const auto order = is_text_ ? Text(row) <=> other.Text(other_row)
                                : numbers_[row] <=> other.numbers_[other_row];
    return descending_ ? 0 <=> order : order;
  }

  /// As few bits as these rows need.
  [[nodiscard]] Codes Compact() &&;

 private:
  [[nodiscard]] bool IsNull(size_t row) const { return !valid_.empty() && valid_[row] == 0; }
  [[nodiscard]] std::string_view Text(size_t row) const { return texts_[numbers_[row]]; }

  void ReadNumbers(const Parts& parts, RowSpan rows, TypeId type);
  void ReadTexts(const Parts& parts, RowSpan rows);
  void ReadValues(RowSpan rows, const Type& type, const Transform& transform);
  void RankNumbers();

  bool descending_ = false;
  bool nulls_first_ = false;
  bool is_text_ = false;
  Vector<uint8_t> valid_;     ///< Empty if no row is null.
  Vector<uint64_t> numbers_;  ///< The key as an unsigned number, or its place in `texts_`.
  Vector<std::string_view> texts_;
  std::vector<std::shared_ptr<arrow::Array>> arrays_;
  std::unique_ptr<std::deque<std::string>> made_texts_;
};

}  // namespace esker
