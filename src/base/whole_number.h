#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>

namespace esker {

/// A JSON value as an integer within `limit` of zero. Throws at anything else, as the library does
/// at a wrong type; its own `get` would silently cut a fraction or the high bits.
template <typename Integer, typename JsonValue>
Integer WholeNumber(const JsonValue& json, Integer limit = std::numeric_limits<Integer>::max()) {
  const auto fits = [&](auto number) {
    return std::cmp_less_equal(number, limit) && std::cmp_greater_equal(number, -limit - 1);
  };
  if (json.is_number_unsigned() ? fits(json.template get<uint64_t>())
                                : json.is_number_integer() && fits(json.template get<int64_t>())) {
    return json.template get<Integer>();
  }
  throw std::out_of_range((json.is_number() ? json.dump() : json.type_name()) +
                          " is not a whole number in the range of its field");
}

}  // namespace esker
