#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "table/value.h"

namespace esker {

// Numbers and times as text, with no rounding that the caller does not see.

inline constexpr int kMaxDecimalDigits = 38;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

constexpr Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

/// A number rounded down to an integer.
struct Floored {
  Int128 value = 0;
  bool exact = true;
};

/// `divisor` is positive.
constexpr Floored FloorDivide(Int128 value, Int128 divisor) {
  const Int128 rest = value % divisor;
  return {.value = (value / divisor) - (rest < 0 ? 1 : 0), .exact = rest == 0};
}

/// A decimal number such as "-1.5e3", times 10^`scale`. Beyond ±10^38 it gives that bound.
std::optional<Floored> ParseScaled(std::string_view text, int scale);
std::string FormatScaled(Int128 unscaled, int scale);

/// An ISO 8601 date, perhaps with a time and an offset, as nanoseconds since 1970 in UTC.
std::optional<Int128> ParseEpochNanos(std::string_view text);

/// "12:30" to "12:30:00.123456789", as nanoseconds since midnight.
std::optional<Int128> ParseClockNanos(std::string_view text);

std::string FormatDate(int64_t days);
std::string FormatClock(int64_t nanos);

struct CivilDate {
  int64_t year = 0;
  int month = 0;
  int day = 0;
};

/// Unlike std::chrono, right for every year that a stored value can reach.
CivilDate CivilFromDays(int64_t days);
std::optional<int64_t> DaysFromCivil(const CivilDate& date);

/// Nanoseconds in one unit of a date, time or timestamp; 0 for other types.
int64_t NanosPerUnit(TypeId id);

/// The values of a type that is stored as an integer: integers, decimals, dates and times.
struct IntegerRange {
  Int128 min = 0;
  Int128 max = 0;
};
std::optional<IntegerRange> RangeOf(const Type& type);

/// Between the values of such a type and their integers.
Int128 IntegerOf(const Value& value);
Value FromInteger(Int128 integer, const Type& type);

/// `text` in the units of such a type, whatever its range.
std::optional<Floored> ParseInUnitsOf(std::string_view text, const Type& type);

}  // namespace esker
