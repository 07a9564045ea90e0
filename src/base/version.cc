#include "base/version.h"

namespace esker {

std::string_view Version() { return ESKER_VERSION; }

}  // namespace esker
