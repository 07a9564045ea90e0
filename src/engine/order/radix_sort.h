#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/thread_pool.h"
#include "engine/rows/vector.h"

namespace esker {

struct [[gnu::packed, gnu::aligned(4)]] Keyed {
  uint64_t key;
  uint32_t index;
};

/// A stable sort by key. `spare` is as long as `items`.
void RadixSort(std::span<Keyed> items, std::span<Keyed> spare);

/// The same, on all of the pool's threads.
Result<void> RadixSort(std::span<Keyed> items, std::span<Keyed> spare, ThreadPool& pool);

/// For each text, how many distinct texts are smaller, comparing unsigned bytes.
Vector<uint32_t> RankTexts(std::span<const std::string_view> texts);

}  // namespace esker
