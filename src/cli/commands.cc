#include "cli/commands.h"

namespace esker {

std::vector<Command> AllCommands() { return {}; }

}  // namespace esker
