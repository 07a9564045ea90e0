#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "input/input.h"
#include "input/text/numbers.h"

namespace esker::input {

inline constexpr int64_t kSecondsPerDay = 86'400;

/// A date or a time as it was written.
struct Moment {
  int64_t seconds = 0;  ///< Since 1970: in UTC if `zoned`, and otherwise on its own wall clock.
  int64_t nanos = 0;    ///< From 0 to 999,999,999.
  bool has_time = false;
  bool zoned = false;
  bool needs_order = false;  ///< Another DateOrder might have read it otherwise.
  bool short_year = false;   ///< Its year has two digits, and is taken to lie in 1969 to 2068.

  bool operator==(const Moment&) const = default;
};

/// Reads ISO 8601, dates of three numbers, and dates with English month names, each with or without
/// a time and an offset. With no `order`, only those that need none. `compact` allows 20240131.
std::optional<Moment> ScanMoment(std::string_view text, std::optional<DateOrder> order,
                                 bool compact);

/// `number` of `unit` since 1970, if that is a whole number of nanoseconds.
std::optional<Moment> EpochMoment(const Number& number, EpochUnit unit);

/// Whether it lies in 1980 to 2199, as it does for at most one unit of any number.
bool IsLikelyEpoch(const Moment& moment);

}  // namespace esker::input
