#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "input/input.h"
#include "ops/context.h"
#include "plan/calendar.h"

namespace esker {

struct ColumnProfile {
  std::string name;  ///< Dotted, for a field of a struct.
  Type type;
  int64_t values = 0;    ///< Rows that are not null.
  int64_t distinct = 0;  ///< An estimate, usually within 3%.
  int64_t prose = 0;     ///< Values that are long or hold a space, and so are unlikely keys.

  // For dates and timestamps:
  std::map<int64_t, int64_t> rows_by_day;
  int64_t steps_back = 0;  ///< Values earlier than the one before them.
};

struct Profile {
  int64_t rows = 0;
  double bytes_per_row = 0;            ///< Of a sample, once it is compressed Parquet.
  std::vector<ColumnProfile> columns;  ///< Those that rows can be ordered by.
};

/// Reads all of `input`, holding none of it. Instants fall on the days of `zone`.
Result<Profile> ProfileInput(Context& context, Input& input, const TimeZone& zone);

}  // namespace esker
