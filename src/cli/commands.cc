#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() {
  return {
      ExportCommand(),  ScanCommand(),   InspectCommand(), OptimizeCommand(),
      RetainCommand(),  VacuumCommand(), WarmCommand(),    MaintainCommand(),
      SuggestCommand(), DdlCommand(),    ApplyCommand(),   CompletionCommand(),
  };
}

}  // namespace esker
