#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "engine/rows/interner.h"
#include "engine/write/chunk.h"

namespace esker {

/// The least and greatest of some values, NaN aside, with -0 below +0.
template <typename T>
struct Bounds {
  T lower{};
  T upper{};
  bool any = false;
  bool has_nan = false;

  static bool Less(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return a < b || (a == b && std::signbit(a) && !std::signbit(b));
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      // Most texts differ early, and this spares them the call.
      if (a.size() < 8 || b.size() < 8) return a < b;
      const auto head_a = LoadBytes<uint64_t>(&a[0]);  // NOLINT(*-container-data-pointer)
      const auto head_b = LoadBytes<uint64_t>(&b[0]);  // NOLINT(*-container-data-pointer)
      return head_a != head_b ? std::byteswap(head_a) < std::byteswap(head_b) : a < b;
    } else {
      return a < b;
    }
  }

  void Add(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(value)) {
        has_nan = true;
        return;
      }
    }
    if (!any || Less(value, lower)) lower = value;
    if (!any || Less(upper, value)) upper = value;
    any = true;
  }

  void Add(const Bounds& other) {
    has_nan |= other.has_nan;
    if (!other.any) return;
    Add(other.lower);
    Add(other.upper);
  }
};

/// Bounds short enough for a footer that still enclose the values, and are valid UTF-8 if those
/// are. Nothing if the upper one cannot be shortened.
std::optional<StoredBounds> ShortenBounds(std::string_view lower, std::string_view upper,
                                          bool is_utf8);

}  // namespace esker
