#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() {
  return {
      ExportCommand(), ScanCommand(), InspectCommand(), OptimizeCommand(),
      VacuumCommand(), WarmCommand(), DdlCommand(),     ApplyCommand(),
  };
}

}  // namespace esker
