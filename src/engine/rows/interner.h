#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "engine/rows/short_text.h"
#include "engine/rows/vector.h"

namespace esker {

/// A column as its distinct values, and for each row which of them it has.
template <typename T>
struct Dictionary {
  Vector<T> entries;
  Vector<uint32_t> indices;
};

inline uint64_t FoldedProduct(uint64_t a, uint64_t b) {
  const auto product = static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

/// For tables in memory only: its values may change between releases.
inline uint64_t QuickHash(std::string_view text) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const char* bytes = text.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  const size_t size = text.size();
  uint64_t hash = (size + 1) * kOdd;
  uint64_t last = 0;
  if (size >= 8) {
    for (size_t at = 0; at + 8 < size; at += 8) {
      hash = FoldedProduct(hash ^ LoadBytes<uint64_t>(bytes + at), kOdd);
    }
    last = LoadBytes<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    last = (uint64_t{LoadBytes<uint32_t>(bytes)} << 32) | LoadBytes<uint32_t>(bytes + size - 4);
  } else {
    for (const char byte : text) last = (last << 8) | static_cast<uint8_t>(byte);
  }
  return FoldedProduct(hash ^ last, kOdd);
}

/// Numbers distinct values in the order that they are first seen. Floats are told apart by their
/// bits, so that -0 and each NaN survive. Views must outlive it.
template <typename T>
class Interner {
 public:
  uint32_t Intern(T value) {
    const auto hash = static_cast<uint32_t>(QuickHash(Bytes(value)));
    size_t at = hash & mask_;
    for (; slots_[at].id != kFree; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (slot.hash == hash && Same(entries_[slot.id], value)) return slot.id;
    }
    const auto id = static_cast<uint32_t>(entries_.size());
    slots_[at] = {hash, id};
    entries_.push_back(value);
    // Small tables stay sparse: a probe that goes on costs a mispredicted branch.
    if (entries_.size() * (mask_ < kSparseSlots ? 8 : 2) > mask_) Grow();
    return id;
  }

  [[nodiscard]] size_t size() const { return entries_.size(); }
  Vector<T> TakeEntries() && { return std::move(entries_); }

 private:
  struct Slot {
    uint32_t hash;
    uint32_t id;
  };
  static constexpr uint32_t kFree = ~uint32_t{0};
  static constexpr size_t kSparseSlots = size_t{1} << 14;

  static std::string_view Bytes(const T& value) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return value;
    } else {
      return {reinterpret_cast<const char*>(&value), sizeof(T)};
    }
  }

  static bool Same(const T& a, const T& b) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return SameText(a, b);
    } else {
      return Bytes(a) == Bytes(b);
    }
  }

  [[gnu::noinline]] void Grow() {
    const size_t size = slots_.size() * (mask_ < kSparseSlots ? 4 : 2);
    const Vector<Slot> old = std::exchange(slots_, Vector<Slot>(size, Slot{0, kFree}));
    mask_ = size - 1;
    for (const Slot slot : old) {
      if (slot.id == kFree) continue;
      size_t at = slot.hash & mask_;
      while (slots_[at].id != kFree) at = (at + 1) & mask_;
      slots_[at] = slot;
    }
  }

  size_t mask_ = 511;
  Vector<Slot> slots_ = Vector<Slot>(mask_ + 1, Slot{0, kFree});
  Vector<T> entries_;
};

}  // namespace esker
