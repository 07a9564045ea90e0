#pragma once

#include <arrow/memory_pool.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

namespace esker {

/// Takes memory from Arrow's pool, so that what a freed batch held serves the sort and the
/// encoders without a trip to the kernel. New elements are left uninitialised.
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <typename Other>
  explicit PoolAllocator(const PoolAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    uint8_t* memory = nullptr;
    if (!arrow::default_memory_pool()->Allocate(count * sizeof(T), &memory).ok()) {
      throw std::bad_alloc();
    }
    return reinterpret_cast<T*>(memory);
  }

  void deallocate(T* memory, size_t count) {
    arrow::default_memory_pool()->Free(reinterpret_cast<uint8_t*>(memory), count * sizeof(T));
  }

  template <typename U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }

  bool operator==(const PoolAllocator&) const = default;
};

/// For anything with an element for each row.
template <typename T>
using Vector = std::vector<T, PoolAllocator<T>>;

}  // namespace esker
