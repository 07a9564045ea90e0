#pragma once

#include <string>

#include "base/result.h"
#include "table/table.h"

namespace esker::delta {

/// Null if `location`, which is canonical, holds no Delta table.
Result<TablePtr> Open(const TableEnv& env, const std::string& location);

/// A table that its first commit will create, with the lowest protocol that its types allow.
TablePtr NewTable(const TableEnv& env, const std::string& location);

}  // namespace esker::delta
