#pragma once

#include <span>
#include <string>

#include "cli/command.h"

namespace esker {

/// Runs the command, and sends its spans where the OTEL_ variables say.
Result<Outcome> RunTraced(const Command& command, Context& context, bool json);

/// A URI in the wrong place is quoted by the error about it, and may hold a password.
void HideCredentials(std::span<const char* const> words, std::string& message);

/// The whole program. Returns its exit status: 0 success, 1 failure, 2 wrong usage.
int RunProgram(std::span<const char* const> words);

}  // namespace esker
