#include "engine/write/bounds.h"

namespace esker {
namespace {

constexpr size_t kBoundBytes = 48;

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

std::string_view Prefix(std::string_view text, bool is_utf8) {
  size_t size = std::min(text.size(), kBoundBytes);
  while (is_utf8 && size > 0 && size < text.size() && IsContinuation(text[size])) --size;
  return text.substr(0, size);
}

/// The shortest change that puts `prefix` above everything that starts with it.
std::optional<std::string> Successor(std::string_view prefix, bool is_utf8) {
  for (size_t size = prefix.size(); size > 0; --size) {
    const auto last = static_cast<uint8_t>(prefix[size - 1]);
    // Raising the last byte of a character keeps it one, unless that byte is at its limit.
    const bool ends_character = size == prefix.size() || !IsContinuation(prefix[size]);
    if (is_utf8 ? ends_character && last != 0x7F && last < 0xBF : last < 0xFF) {
      return std::string(prefix.substr(0, size - 1)) + static_cast<char>(last + 1);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<StoredBounds> ShortenBounds(std::string_view lower, std::string_view upper,
                                          bool is_utf8) {
  auto above =
      upper.size() <= kBoundBytes ? std::string(upper) : Successor(Prefix(upper, is_utf8), is_utf8);
  if (!above) return std::nullopt;
  return StoredBounds{std::string(Prefix(lower, is_utf8)), *std::move(above),
                      std::max(lower.size(), upper.size()) <= kBoundBytes};
}

}  // namespace esker
