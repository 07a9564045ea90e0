#pragma once

#include <string_view>

namespace esker {

/// Writes one line to standard error when the variable ESKER_LOG is `debug`.
void LogDebug(std::string_view message);

}  // namespace esker
