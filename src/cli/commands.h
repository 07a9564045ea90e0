#pragma once

#include <vector>

#include "cli/command.h"

namespace esker {

/// In the order that --help lists them.
std::vector<Command> AllCommands();

Command ExportCommand();

Command ScanCommand();

Command InspectCommand();

Command OptimizeCommand();

Command RetainCommand();

Command VacuumCommand();

Command WarmCommand();

Command MaintainCommand();

Command SuggestCommand();

Command DdlCommand();

Command ApplyCommand();

}  // namespace esker
