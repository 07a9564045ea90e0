#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() {
  return {
      ExportCommand(), ScanCommand(), InspectCommand(), OptimizeCommand(),
      WarmCommand(),   DdlCommand(),  ApplyCommand(),
  };
}

}  // namespace esker
