#include "engine/read/decodings.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace esker {
namespace {

constexpr size_t kGroup = 8;

template <typename T>
[[gnu::always_inline]] inline T BitsAt(const char* bytes, size_t bit, int width) {
  uint64_t word = 0;
  std::memcpy(&word, bytes + (bit / 8), sizeof(word));
  word >>= bit % 8;
  if ((bit % 8) + width > 64) {
    word |= uint64_t{static_cast<uint8_t>(bytes[(bit / 8) + 8])} << (64 - (bit % 8));
  }
  return static_cast<T>(width == 64 ? word : word & ((uint64_t{1} << width) - 1));
}

/// With the width known, every shift is a constant and the loop has no branch.
template <typename T, int kWidth>
void UnpackGroups(const char* __restrict bytes, size_t groups, T* __restrict out) {
  for (; groups > 0; --groups, bytes += kWidth, out += kGroup) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) out[i] = BitsAt<T>(bytes, i * kWidth, kWidth);
  }
}

/// Fills `out` from the packed value number `first` on.
template <typename T>
void Unpack(const char* bytes, int width, size_t first, std::span<T> out) {
  static constexpr auto kUnpackers = []<size_t... kWidths>(std::index_sequence<kWidths...>) {
    return std::array{&UnpackGroups<T, kWidths>...};
  }(std::make_index_sequence<(sizeof(T) * 8) + 1>());
  size_t i = 0;
  for (; i < out.size() && (first + i) % kGroup != 0; ++i) {
    out[i] = BitsAt<T>(bytes, (first + i) * width, width);
  }
  const size_t groups = (out.size() - i) / kGroup;
  kUnpackers[width](bytes + ((first + i) / kGroup * width), groups, out.data() + i);
  for (i += groups * kGroup; i < out.size(); ++i) {
    out[i] = BitsAt<T>(bytes, (first + i) * width, width);
  }
}

struct DeltaHeader {
  uint64_t block = 0;
  uint64_t miniblocks = 0;
  uint64_t count = 0;
  uint64_t first = 0;

  bool Take(std::string_view& bytes) {
    return TakeVarint(bytes, block) && TakeVarint(bytes, miniblocks) && TakeVarint(bytes, count) &&
           TakeVarint(bytes, first) && block > 0 && block <= INT32_MAX && miniblocks > 0 &&
           miniblocks <= block && block % (miniblocks * kGroup) == 0;
  }
};

template <typename T>
bool Deltas(std::string_view& bytes, std::span<T> out) {
  DeltaHeader header;
  if (!header.Take(bytes) || header.count != out.size()) return false;
  if (out.empty()) return true;
  const size_t miniblock = header.block / header.miniblocks;
  auto value = static_cast<T>(FromZigzag(header.first));
  out[0] = value;
  for (out = out.subspan(1); !out.empty();) {
    uint64_t least = 0;
    if (!TakeVarint(bytes, least) || bytes.size() < header.miniblocks) return false;
    least = FromZigzag(least);
    const std::string_view widths = bytes.substr(0, header.miniblocks);
    bytes.remove_prefix(widths.size());
    for (size_t i = 0; i < widths.size() && !out.empty(); ++i) {
      const size_t width = static_cast<uint8_t>(widths[i]);
      const std::span<T> part = out.first(std::min(miniblock, out.size()));
      if (width > sizeof(T) * 8 || part.size() * width > bytes.size() * 8) return false;
      Unpack(bytes.begin(), static_cast<int>(width), 0, part);
      for (T& delta : part) delta = value += delta + static_cast<T>(least);
      bytes.remove_prefix(std::min(bytes.size(), miniblock / kGroup * width));
      out = out.subspan(part.size());
    }
  }
  return true;
}

}  // namespace

bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

bool HybridDecoder::StartRun() {
  uint64_t header = 0;
  if (width_ > 32 || !TakeVarint(bytes_, header) || header > UINT32_MAX) return false;
  taken_ = 0;
  length_ = header >> 1;
  size_t size = (width_ + 7) / 8;
  if ((header & 1) == 0) {
    if (size > bytes_.size()) return false;
    packed_ = nullptr;
    repeated_ = 0;
    bytes_.copy(reinterpret_cast<char*>(&repeated_), size);
  } else {
    // Some writers leave out the padding of the last group.
    size = std::min(bytes_.size(), length_ * width_);
    packed_ = bytes_.begin();
    length_ = width_ == 0 ? length_ * kGroup : size * 8 / width_;
  }
  bytes_.remove_prefix(size);
  return true;
}

bool HybridDecoder::Next(std::span<uint32_t> out) {
  while (!out.empty()) {
    if (taken_ == length_ && !StartRun()) return false;
    const std::span<uint32_t> part = out.first(std::min(length_ - taken_, out.size()));
    if (packed_ == nullptr) {
      std::ranges::fill(part, repeated_);
    } else {
      Unpack(packed_, width_, taken_, part);
    }
    taken_ += part.size();
    out = out.subspan(part.size());
  }
  return true;
}

bool HybridDecoder::SkipRun(uint32_t value, size_t count) {
  HybridDecoder ahead = *this;
  if (taken_ == length_ && !ahead.StartRun()) return false;
  if (ahead.packed_ != nullptr || ahead.repeated_ != value) return false;
  ahead.taken_ += count;
  if (ahead.taken_ > ahead.length_) return false;
  *this = ahead;
  return true;
}

bool CountDeltas(std::string_view bytes, uint64_t& count) {
  DeltaHeader header;
  if (!header.Take(bytes)) return false;
  count = header.count;
  return true;
}

bool TakeDeltas(std::string_view& bytes, std::span<uint32_t> out) { return Deltas(bytes, out); }
bool TakeDeltas(std::string_view& bytes, std::span<uint64_t> out) { return Deltas(bytes, out); }

}  // namespace esker
