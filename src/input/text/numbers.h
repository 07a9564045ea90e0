#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "input/input.h"

namespace esker::input {

inline constexpr int kMaxDecimalDigits = 38;

/// A number as it was written: `digits` × 10^`exponent`.
struct Number {
  std::string_view text;  ///< With a point, no grouping and no plus.
  Int128 digits = 0;
  int count = 0;  ///< Of digits, leading zeros aside. Past kMaxDecimalDigits, `digits` lacks some.
  int exponent = 0;
  bool negative = false;
  bool finite = true;
  bool bare_integer = true;  ///< It has no point and no exponent.
  bool like_an_id = false;   ///< It has a leading zero, or a plus as phone numbers do.
  bool grouped = false;

  /// The value × 10^`scale`, if that is a whole number of at most `precision` digits.
  [[nodiscard]] std::optional<Int128> Unscaled(int precision, int scale) const;
  [[nodiscard]] std::optional<int64_t> AsLong() const;

  /// The nearest float or double. Unless `round`, only if printing it gives these digits back.
  template <typename Float>
  [[nodiscard]] std::optional<Float> AsFloat(bool round) const;
};

using NumberBuffer = std::array<char, 96>;

/// Reads all of `text` but for spaces around it. The result may point into `buffer`.
std::optional<Number> ScanNumber(std::string_view text, std::optional<DecimalMark> mark,
                                 NumberBuffer& buffer);

/// The usual case, quickly: a minus at most, then up to 18 digits with no leading zero.
inline bool ScanPlainInteger(std::string_view text, int64_t& value) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > 18 || (text[0] == '0' && text.size() > 1)) return false;
  int64_t sum = 0;
  for (const char letter : text) {
    if (letter < '0' || letter > '9') return false;
    sum = (sum * 10) + (letter - '0');
  }
  value = negative ? -sum : sum;
  return true;
}

/// true or false in any letter case; if `loosely`, also yes, no, t, f, y, n, 1 and 0.
std::optional<bool> ScanBoolean(std::string_view text, bool loosely);

}  // namespace esker::input
