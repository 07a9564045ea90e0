#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "iceberg/catalog.h"
#include "iceberg/table_state.h"

namespace esker::iceberg {

struct Expired {
  std::set<int64_t> snapshots;
  std::vector<std::string> refs;
};

/// What is past its retention at `now_ms`, where the default age of a snapshot is `max_age_ms`. A
/// snapshot ages from when it was superseded. It may throw on JSON of the wrong shape.
Expired ChooseExpired(const Metadata& metadata, int64_t now_ms, int64_t max_age_ms);

/// Table::Expire, committing through `source`.
Result<Expiry> ExpireSnapshots(const TableState& table, const TableSource& source,
                               const ExpiryPolicy& policy);

}  // namespace esker::iceberg
