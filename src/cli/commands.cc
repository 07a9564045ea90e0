#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() {
  return {
      ExportCommand(),
      ScanCommand(),
      OptimizeCommand(),
      WarmCommand(),
  };
}

}  // namespace esker
