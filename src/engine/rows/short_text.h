#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace esker {

// Most strings in a table are short, and a library call costs more than they do. These take the
// first and the last bytes as two words, which may overlap.

template <typename T>
T LoadBytes(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

inline bool SameText(std::string_view a, std::string_view b) {
  const auto same_ends = [&]<typename Word>(Word) {
    return ((LoadBytes<Word>(a.begin()) ^ LoadBytes<Word>(b.begin())) |
            (LoadBytes<Word>(a.end() - sizeof(Word)) ^ LoadBytes<Word>(b.end() - sizeof(Word)))) ==
           0;
  };
  if (a.size() != b.size()) return false;
  if (a.size() > 32 || a.size() < 2) return a == b;
  if (a.size() > 16) return same_ends(static_cast<unsigned __int128>(0));
  if (a.size() >= 8) return same_ends(uint64_t{});
  return a.size() >= 4 ? same_ends(uint32_t{}) : same_ends(uint16_t{});
}

/// Returns the end of the copy.
inline char* CopyText(std::string_view text, char* out) {
  const size_t size = text.size();
  const auto copy_ends = [&](size_t word) {
    std::memcpy(out, text.begin(), word);
    std::memcpy(out + size - word, text.end() - word, word);
  };
  if (size > 32 || size < 8) {
    text.copy(out, size);
  } else if (size > 16) {
    copy_ends(16);
  } else {
    copy_ends(8);
  }
  return out + size;
}

/// Asks for a string some places after `at`, since gathered strings lie all over the memory.
template <typename Texts>
void PrefetchAhead(const Texts& texts, size_t at) {
  constexpr size_t kDistance = 16;
  if (at + kDistance < texts.size()) __builtin_prefetch(texts[at + kDistance].begin());
}

}  // namespace esker
