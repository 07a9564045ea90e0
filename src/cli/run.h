#pragma once

#include <span>

namespace esker {

/// The whole program. Returns its exit status: 0 success, 1 failure, 2 wrong usage.
int RunProgram(std::span<const char* const> words);

}  // namespace esker
