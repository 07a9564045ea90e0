#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "engine/rows/vector.h"

namespace esker {

/// Output that grows without being zeroed first.
class Bytes {
 public:
  /// Room for `most` more bytes, and a word beyond for wide stores. Advance keeps what was used.
  char* Reserve(size_t most) {
    const size_t needed = size_ + most + sizeof(uint64_t);
    if (needed > storage_.size()) {
      Vector<char> larger(std::max(needed, 2 * storage_.size()));
      std::copy_n(storage_.data(), size_, larger.data());
      storage_.swap(larger);
    }
    return storage_.data() + size_;
  }
  void Advance(size_t used) { size_ += used; }

  void Append(std::string_view bytes) { Advance(bytes.copy(Reserve(bytes.size()), bytes.size())); }

  template <typename T>
  void AppendRaw(T value) {
    std::memcpy(Reserve(sizeof(T)), &value, sizeof(T));
    Advance(sizeof(T));
  }

  void AppendVarint(uint64_t value) {
    char* const start = Reserve(10);
    char* out = start;
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
    *out++ = static_cast<char>(value);
    Advance(out - start);
  }

  void AppendZigzag(int64_t value) {
    AppendVarint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
  }

  void Clear() { size_ = 0; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] char* data() { return storage_.data(); }
  [[nodiscard]] std::string_view view() const { return {storage_.data(), size_}; }

 private:
  Vector<char> storage_;
  size_t size_ = 0;
};

}  // namespace esker
