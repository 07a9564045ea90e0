#pragma once

#include "base/result.h"
#include "table/table.h"

namespace esker {

/// `change`, which was planned on `base`, as it must be committed on top of `newer`. Fails with
/// kConflict or kPartitionSpecDrift if what happened in between rules it out.
Result<Change> Rebase(const Change& change, const Table& base, const Table& newer);

}  // namespace esker
