#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace esker::sql {

using Values = std::map<std::string_view, std::string>;

/// Replaces each `{key}` that `values` has, in one pass, so a value is never read as a pattern.
/// A value's later lines take the indentation of its first; a line that holds only an empty value
/// goes; so does a newline at either end of `pattern`.
std::string Fill(std::string_view pattern, const Values& values);

/// `values`, with `more` added.
Values With(Values values, const Values& more);

/// The parts that are not empty, joined.
std::string JoinPresent(const std::vector<std::string>& parts, std::string_view separator);

/// "a""b"
std::string DoubleQuoted(std::string_view name);

/// 'it''s', where a backslash is an ordinary character.
std::string SingleQuoted(std::string_view text);

/// "2026-01-31 12:00:00.000", in UTC.
std::string InstantText(int64_t millis);

struct NameLimit {
  enum class Unit : uint8_t {
    kBytes,
    kUtf16,
    kFileName,  ///< Bytes, once all but letters, digits and `_` are escaped as %XX.
  };

  size_t length = SIZE_MAX;
  Unit unit = Unit::kBytes;
};

/// `stem` + `suffix`. If that is too long, the end of the stem gives way to a hash of all of it.
std::string FitName(std::string_view stem, std::string_view suffix, NameLimit limit);

}  // namespace esker::sql
