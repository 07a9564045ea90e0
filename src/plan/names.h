#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace esker {

/// `text` between `open` and `close`, with each `close` inside it doubled.
std::string Enclose(std::string_view text, char open, char close);

/// The inverse. `rest` starts with the opening character, and is advanced past the closing one.
/// Nullopt if that never comes.
std::optional<std::string> TakeEnclosed(std::string_view& rest, char close);

}  // namespace esker
