#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "plan/plan.h"

namespace esker {

struct SqlStatement {
  std::string sql;      ///< What one call to a driver takes.
  std::string comment;  ///< For whoever reviews it.
  bool recurs = false;  ///< Whether it is upkeep, to be run on a schedule.
};

/// A storage plan in one dialect. Running it a second time changes nothing.
struct SqlScript {
  std::vector<SqlStatement> statements;
  Warnings warnings;
  std::vector<std::string> notes;  ///< News that is no fault, such as a coarser grain.
  std::optional<Grain> granularity;
  std::optional<std::string> extend_procedure;  ///< Bare names, in the table's schema.
  std::optional<std::string> retain_procedure;
  std::optional<SqlStatement> schedule;  ///< How to run the upkeep; its `sql` may be empty.
  std::string_view batch_separator;      ///< What the usual client wants after each statement.
};

struct SqlTime {
  int64_t now_ms = 0;
  bool fixed = false;  ///< Whether the script itself runs at `now_ms`, and not by the clock.
};

std::vector<std::string> DialectNames();

/// Fails with kUsage on an unknown dialect, and with kInvalidPlan on a plan that has no legal
/// rendering in it.
Result<SqlScript> RenderSql(const StoragePlan& plan, std::string_view dialect, const SqlTime& time);

/// The script as a file for the database's own client, with the schedule as a closing comment.
std::string ScriptText(const SqlScript& script);

}  // namespace esker
