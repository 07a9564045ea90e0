#pragma once

#include "base/json.h"
#include "sql/script.h"

namespace esker {

/// `statements`, `granularity` and `maintenance`, the last two only where they apply.
Json ScriptJson(const SqlScript& script);

}  // namespace esker
