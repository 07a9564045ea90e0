#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/command.h"

namespace esker {

/// The options that every command takes.
struct CommonOptions {
  Settings settings;
  bool json = false;
};

std::vector<Argument> CommonArguments(const Command& command, CommonOptions& options);

struct Invocation {
  const Command* command = nullptr;  ///< Null if `help` is all that was asked for.
  std::string help;
};

/// Picks one of `commands`, and sets its arguments and `common`. Fails with kUsage.
Result<Invocation> ParseCommandLine(std::span<const char* const> words,
                                    const std::vector<Command>& commands, CommonOptions& common);

}  // namespace esker
