#include "input/text/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace esker::input {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// A whole number with a plus and this many digits is more likely a phone number.
constexpr int kPhoneDigits = 8;
constexpr std::string_view kUnicodeMinus = "−";

constexpr bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

/// Moves the digits at the start of `rest` into `number`, and says how many they were.
int TakeDigits(std::string_view& rest, Number& number) {
  size_t taken = 0;
  for (; taken < rest.size() && IsDigit(rest[taken]); ++taken) {
    if (number.count == 0 && rest[taken] == '0') continue;
    if (++number.count <= kMaxDecimalDigits)
      number.digits = number.digits * 10 + (rest[taken] - '0');
  }
  rest.remove_prefix(taken);
  return static_cast<int>(taken);
}

std::optional<Number> ScanPlain(std::string_view text) {
  const bool plus = text.starts_with('+');
  if (plus) text.remove_prefix(1);
  Number number{.text = text, .negative = !plus && text.starts_with('-')};
  std::string_view rest = text.substr(number.negative ? 1 : 0);
  if (rest.empty()) return std::nullopt;
  if (!IsDigit(rest[0]) && rest[0] != '.') {
    number.finite = number.bare_integer = false;
    const bool special = EqualsIgnoringCase(rest, "nan") || EqualsIgnoringCase(rest, "inf") ||
                         EqualsIgnoringCase(rest, "infinity");
    return special ? std::optional(number) : std::nullopt;
  }

  const bool zero_first = rest[0] == '0';
  const int whole = TakeDigits(rest, number);
  number.like_an_id = (zero_first && whole > 1) || (plus && rest.empty() && whole >= kPhoneDigits);
  number.bare_integer = rest.empty();
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    number.exponent = -TakeDigits(rest, number);
    if (whole == 0 && number.exponent == 0) return std::nullopt;
  }
  if (rest.empty()) return number;

  if (rest[0] != 'e' && rest[0] != 'E') return std::nullopt;
  rest.remove_prefix(1);
  const bool downward = rest.starts_with('-');
  if (downward || rest.starts_with('+')) rest.remove_prefix(1);
  Number power;
  if (TakeDigits(rest, power) == 0 || !rest.empty() || power.count > 4) return std::nullopt;
  number.exponent += static_cast<int>(downward ? -power.digits : power.digits);
  return number;
}

/// The length of the mark between groups of thousands that starts `text`; 0 if there is none.
size_t GroupMark(std::string_view text, char decimal) {
  if (text[0] == (decimal == '.' ? ',' : '.')) return 1;
  for (const std::string_view mark : {" ", "'", "\u00a0", "\u202f", "’"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

/// Rewrites `text` with a point, an ASCII minus and no grouping.
std::optional<Number> ScanMarked(std::string_view text, std::optional<DecimalMark> mark,
                                 NumberBuffer& buffer) {
  if (text.size() > buffer.size())
    return mark == DecimalMark::kComma ? std::nullopt : ScanPlain(text);
  const char decimal = mark == DecimalMark::kComma ? ',' : '.';
  char* out = buffer.data();
  if (text.starts_with(kUnicodeMinus)) {
    *out++ = '-';
    text.remove_prefix(kUnicodeMinus.size());
  } else if (text.starts_with('-') || text.starts_with('+')) {
    *out++ = text[0];
    text.remove_prefix(1);
  }
  const bool zero_first = text.starts_with('0');
  bool grouped = false;
  int run = 0;
  while (!text.empty()) {
    if (IsDigit(text[0])) {
      *out++ = text[0];
      text.remove_prefix(1);
      ++run;
      continue;
    }
    const size_t length = mark ? GroupMark(text, decimal) : 0;
    if (length == 0) break;
    if (zero_first || run == 0 || run > 3 || (grouped && run != 3)) return std::nullopt;
    text.remove_prefix(length);
    grouped = true;
    run = 0;
  }
  if (grouped && run != 3) return std::nullopt;
  if (decimal == ',' && text.contains('.')) return std::nullopt;
  out = std::ranges::replace_copy(text, out, decimal, '.').out;
  auto number = ScanPlain({buffer.data(), out});
  if (number) number->grouped = grouped;
  return number;
}

bool SameValue(Number a, Number b) {
  if (a.count == 0 || b.count == 0) return a.count == b.count;
  if (a.count < b.count) std::swap(a, b);
  const int shift = a.count - b.count;
  return a.exponent + shift == b.exponent && a.digits == b.digits * kPowersOfTen[shift];
}

/// Whether `number` is how `value` prints, at its shortest or with as many digits.
template <typename Float>
bool PrintsAs(Float value, const Number& number) {
  if (number.count <= std::numeric_limits<Float>::digits10 && std::isnormal(value)) return true;
  if (number.count == 0) return true;
  if (number.count > kMaxDecimalDigits) return false;
  NumberBuffer buffer;
  const auto prints = [&](auto... precision) {
    const auto printed = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                                       std::chars_format::scientific, precision...);
    return SameValue(*ScanPlain({buffer.data(), printed.ptr}), number);
  };
  // A whole number must be the float's own value, not just what it would print as.
  return (!number.bare_integer && prints()) || prints(number.count - 1);
}

}  // namespace

std::optional<Int128> Number::Unscaled(int precision, int scale) const {
  if (!finite || count > kMaxDecimalDigits) return std::nullopt;
  if (count == 0) return 0;
  const int shift = exponent + scale;
  if (count + shift > precision || -shift >= count) return std::nullopt;
  if (shift < 0 && digits % kPowersOfTen[-shift] != 0) return std::nullopt;
  const Int128 size = shift < 0 ? digits / kPowersOfTen[-shift] : digits * kPowersOfTen[shift];
  return negative ? -size : size;
}

std::optional<int64_t> Number::AsLong() const {
  const auto whole = Unscaled(kMaxDecimalDigits, 0);
  if (!whole || *whole != static_cast<int64_t>(*whole)) return std::nullopt;
  return static_cast<int64_t>(*whole);
}

template <typename Float>
std::optional<Float> Number::AsFloat(bool round) const {
  Float value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) {
    return std::nullopt;
  }
  if (finite && !round && !PrintsAs(value, *this)) return std::nullopt;
  return value;
}

template std::optional<float> Number::AsFloat(bool) const;
template std::optional<double> Number::AsFloat(bool) const;

std::optional<Number> ScanNumber(std::string_view text, std::optional<DecimalMark> mark,
                                 NumberBuffer& buffer) {
  text = Trim(text);
  return mark || text.starts_with(kUnicodeMinus) ? ScanMarked(text, mark, buffer) : ScanPlain(text);
}

std::optional<bool> ScanBoolean(std::string_view text, bool loosely) {
  text = Trim(text);
  if (EqualsIgnoringCase(text, "true")) return true;
  if (EqualsIgnoringCase(text, "false")) return false;
  if (!loosely) return std::nullopt;
  const std::string word = Lower(text);
  if (word == "1" || word == "t" || word == "y" || word == "yes") return true;
  if (word == "0" || word == "f" || word == "n" || word == "no") return false;
  return std::nullopt;
}

}  // namespace esker::input
