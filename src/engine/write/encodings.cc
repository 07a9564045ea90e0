#include "engine/write/encodings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

namespace esker {
namespace {

constexpr size_t kGroup = 8;
constexpr size_t kShortestRun = 24;
constexpr size_t kDeltaBlock = 128;
constexpr size_t kMiniblock = 32;

/// Packs `groups` times 8 values into `kWidth` bytes each, and may store a word past them. With the
/// width known, every shift is a constant and the loop has no branch.
template <typename T, int kWidth>
void PackGroups(const T* values, size_t groups, char* out) {
  for (; groups > 0; --groups, values += kGroup, out += kWidth) {
    std::array<uint64_t, (kWidth + 7) / 8> words{};
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      const size_t word = i * kWidth / 64;
      const size_t shift = i * kWidth % 64;
      const auto value = static_cast<uint64_t>(values[i]);
      words[word] |= value << shift;
      if (shift + kWidth > 64) words[word + 1] |= (value >> 1) >> (63 - shift);
    }
    std::memcpy(out, words.data(), sizeof(words));
  }
}

/// Pads the last group with zeros.
template <typename T>
void Pack(std::span<const T> values, int width, Bytes& out) {
  static constexpr auto kPackers = []<size_t... kLess>(std::index_sequence<kLess...>) {
    return std::array{&PackGroups<T, kLess + 1>...};
  }(std::make_index_sequence<sizeof(T) * 8>());
  if (width == 0) return;
  const auto pack = [&](const T* first, size_t groups) {
    kPackers[width - 1](first, groups, out.Reserve(groups * width));
    out.Advance(groups * width);
  };
  pack(values.data(), values.size() / kGroup);
  if (const size_t rest = values.size() % kGroup; rest > 0) {
    std::array<T, kGroup> last{};
    std::ranges::copy(values.last(rest), last.begin());
    pack(last.data(), 1);
  }
}

template <typename T>
void Hybrid(std::span<const T> values, int width, Bytes& out) {
  size_t unwritten = 0;
  const auto pack_until = [&](size_t end) {
    if (end == unwritten) return;
    out.AppendVarint((((end - unwritten + kGroup - 1) / kGroup) << 1) | 1);
    Pack(values.subspan(unwritten, end - unwritten), width, out);
  };
  // Packed values come in whole groups, so a run can start only where a group does.
  for (size_t at = 0; at + kShortestRun <= values.size();) {
    const T value = values[at];
    T differing = 0;
    for (size_t i = 1; i < kShortestRun; ++i) differing |= values[at + i] ^ value;
    if (differing != 0) {
      at += kGroup;
      continue;
    }
    size_t end = at + kShortestRun;
    while (end < values.size() && values[end] == value) ++end;
    pack_until(at);
    EncodeRun(value, end - at, width, out);
    unwritten = at = end;
  }
  pack_until(values.size());
}

/// Differences wrap around in the values' own width, as readers expect.
template <typename Signed>
void Deltas(std::span<const Signed> values, Bytes& out) {
  using Unsigned = std::make_unsigned_t<Signed>;
  out.AppendVarint(kDeltaBlock);
  out.AppendVarint(kDeltaBlock / kMiniblock);
  out.AppendVarint(values.size());
  out.AppendZigzag(values.empty() ? 0 : values[0]);
  std::array<Unsigned, kDeltaBlock> deltas;
  for (size_t first = 1; first < values.size(); first += kDeltaBlock) {
    const size_t count = std::min(kDeltaBlock, values.size() - first);
    Signed least = std::numeric_limits<Signed>::max();
    for (size_t i = 0; i < count; ++i) {
      deltas[i] =
          static_cast<Unsigned>(values[first + i]) - static_cast<Unsigned>(values[first + i - 1]);
      least = std::min(least, static_cast<Signed>(deltas[i]));
    }
    std::fill(deltas.begin() + count, deltas.end(), least);
    std::array<uint8_t, kDeltaBlock / kMiniblock> widths;
    for (size_t mini = 0; mini < widths.size(); ++mini) {
      Unsigned bits = 0;
      for (size_t i = 0; i < kMiniblock; ++i) bits |= deltas[(mini * kMiniblock) + i] -= least;
      widths[mini] = std::bit_width(bits);
    }
    out.AppendZigzag(least);
    out.AppendRaw(widths);
    for (size_t mini = 0; mini * kMiniblock < count; ++mini) {
      Pack<Unsigned>(std::span(deltas).subspan(mini * kMiniblock, kMiniblock), widths[mini], out);
    }
  }
}

}  // namespace

void EncodeRun(uint32_t value, size_t count, int width, Bytes& out) {
  out.AppendVarint(count << 1);
  std::memcpy(out.Reserve(sizeof(value)), &value, sizeof(value));
  out.Advance((width + 7) / 8);
}

void EncodeHybrid(std::span<const uint8_t> values, int width, Bytes& out) {
  Hybrid(values, width, out);
}

void EncodeHybrid(std::span<const uint32_t> values, int width, Bytes& out) {
  Hybrid(values, width, out);
}

void EncodeDeltas(std::span<const int32_t> values, Bytes& out) { Deltas(values, out); }
void EncodeDeltas(std::span<const int64_t> values, Bytes& out) { Deltas(values, out); }
void EncodeBits(std::span<const uint8_t> values, Bytes& out) { Pack(values, 1, out); }

}  // namespace esker
