#include "cli/input_flags.h"

namespace esker {

void AddInputFlags(Command& command, InputHints& hints) {
  command.arguments.push_back(Switch("--truncate-nanoseconds",
                                     "Cut times down to microseconds, rather than refuse them",
                                     hints.allowed_loss.nanoseconds));
}

}  // namespace esker
