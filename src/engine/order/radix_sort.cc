#include "engine/order/radix_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

namespace esker {
namespace {

constexpr int kWidestDigit = 11;
constexpr size_t kInsertionSortSize = 24;
constexpr size_t kParallelSize = size_t{1} << 16;

void InsertionSort(std::span<Keyed> items) {
  for (size_t i = 1; i < items.size(); ++i) {
    const Keyed item = items[i];
    size_t at = i;
    for (; at > 0 && items[at - 1].key > item.key; --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

/// Distributes `items` by the leading bits in which they differ, and calls `sort_bucket` with the
/// start and size of each part that is left to sort. The leading digit goes first, since rows that
/// arrive in time order leave most parts sorted already.
template <typename SortBucket>
void Distribute(std::span<Keyed> items, std::span<Keyed> spare, const SortBucket& sort_bucket) {
  if (items.size() <= kInsertionSortSize) {
    InsertionSort(items);
    return;
  }
  uint64_t differing = 0;
  bool sorted = true;
  for (size_t i = 1; i < items.size(); ++i) {
    differing |= items[i].key ^ items[0].key;
    sorted &= items[i - 1].key <= items[i].key;
  }
  if (sorted) return;

  const int digit_bits = std::min<int>(kWidestDigit, std::bit_width(items.size()) - 2);
  const int shift = std::max(0, std::bit_width(differing) - digit_bits);
  const size_t buckets = size_t{1} << digit_bits;
  const auto digit = [&](const Keyed& item) { return (item.key >> shift) & (buckets - 1); };
  std::array<uint32_t, size_t{1} << kWidestDigit> ends;
  std::fill_n(ends.begin(), buckets, 0);
  for (const Keyed& item : items) ++ends[digit(item)];
  std::exclusive_scan(ends.begin(), ends.begin() + buckets, ends.begin(), uint32_t{0});
  for (const Keyed& item : items) spare[ends[digit(item)]++] = item;
  std::ranges::copy(spare, items.begin());
  if (shift == 0) return;
  for (size_t bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
    if (ends[bucket] - start > 1) sort_bucket(start, ends[bucket] - start);
  }
}

/// Seven bytes from `depth` on, then how many are left (8 for more), so that a prefix sorts first.
uint64_t TextKey(std::string_view text, size_t depth) {
  const size_t left = text.size() - depth;
  uint64_t bytes = 0;
  text.copy(reinterpret_cast<char*>(&bytes), 7, depth);
  return std::byteswap(bytes) | std::min<size_t>(left, 8);
}

}  // namespace

void RadixSort(std::span<Keyed> items, std::span<Keyed> spare) {
  Distribute(items, spare, [&](size_t start, size_t size) {
    RadixSort(items.subspan(start, size), spare.subspan(start, size));
  });
}

Result<void> RadixSort(std::span<Keyed> items, std::span<Keyed> spare, ThreadPool& pool) {
  if (items.size() < kParallelSize) {
    RadixSort(items, spare);
    return {};
  }
  std::vector<std::pair<size_t, size_t>> parts;
  Distribute(items, spare, [&](size_t start, size_t size) { parts.emplace_back(start, size); });
  return pool.ForEach(parts.size(), [&](size_t part) {
    const auto [start, size] = parts[part];
    return RadixSort(items.subspan(start, size), spare.subspan(start, size), pool);
  });
}

Vector<uint32_t> RankTexts(std::span<const std::string_view> texts) {
  struct Tie {
    size_t start, size, depth;
  };
  Vector<Keyed> items(texts.size());
  Vector<Keyed> spare(texts.size());
  for (uint32_t i = 0; i < items.size(); ++i) items[i].index = i;
  std::vector<bool> differs(texts.size());
  for (std::vector<Tie> ties = {{0, texts.size(), 0}}; !ties.empty();) {
    const Tie tie = ties.back();
    ties.pop_back();
    const auto range = std::span(items).subspan(tie.start, tie.size);
    for (Keyed& item : range) item.key = TextKey(texts[item.index], tie.depth);
    RadixSort(range, std::span(spare).subspan(tie.start, tie.size));
    for (size_t first = 0, end = 0; first < range.size(); first = end) {
      while (end < range.size() && range[end].key == range[first].key) ++end;
      if (first > 0) differs[tie.start + first] = true;
      if (end - first > 1 && (range[first].key & 0xFF) == 8) {
        ties.push_back({tie.start + first, end - first, tie.depth + 7});
      }
    }
  }
  Vector<uint32_t> ranks(texts.size());
  uint32_t rank = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    rank += differs[i] ? 1 : 0;
    ranks[items[i].index] = rank;
  }
  return ranks;
}

}  // namespace esker
