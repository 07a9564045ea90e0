#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() {
  return {
      ExportCommand(),
      OptimizeCommand(),
  };
}

}  // namespace esker
