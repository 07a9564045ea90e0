#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace esker {

/// Lower-cases ASCII letters and leaves all else.
std::string Lower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

/// Without leading and trailing ASCII white space.
std::string_view Trim(std::string_view text);

/// The pieces between separators, empty ones included.
std::vector<std::string_view> SplitText(std::string_view text, char separator);
std::string Join(std::span<const std::string> parts, std::string_view separator);

/// The whole of `text` as a decimal integer.
std::optional<int64_t> ParseInteger(std::string_view text);

/// The candidate with the fewest edits from `word`, ignoring case; empty if there is none.
std::string NearestWord(std::string_view word, std::span<const std::string> candidates);

/// Escapes all but letters, digits, `-._~` and the characters in `keep` as %XX.
std::string PercentEncode(std::string_view text, std::string_view keep = "");

/// Decodes %XX once. `+` stays, and so does a `%` that starts no escape.
std::string PercentDecode(std::string_view text);

/// FNV-1a. Its values are stored in tables, so they never change.
constexpr uint64_t StableHash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace esker
