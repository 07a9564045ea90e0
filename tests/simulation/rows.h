#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "input/input.h"
#include "table/table.h"

namespace esker::simulation {

/// Rows by their ids. The `time` and the `user` of a row follow from its id.
using RowIds = std::multiset<int64_t>;

inline constexpr int64_t kIdsPerDay = 10'000;
constexpr int64_t DayOf(int64_t id) { return id / kIdsPerDay; }

/// A filter that matches the rows of one day.
std::string OnDay(int64_t day);

/// `wider` adds a column that is always null.
std::unique_ptr<Input> MakeInput(const RowIds& rows, bool wider);

/// Adds the rows of a batch. Fails with kCorrupt if a value is not the one that was written.
Result<void> AddRows(const arrow::RecordBatch& batch, RowIds& rows);

/// Reads whole versions. Data files never change, so each is decoded once, and thereafter only
/// shown to exist.
class VersionReader {
 public:
  struct Contents {
    RowIds rows;
    std::set<std::string> files;
  };

  Result<Contents> Read(const Table& table);

 private:
  std::map<std::string, RowIds> known_;
};

}  // namespace esker::simulation
