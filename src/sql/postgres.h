#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sql/script.h"
#include "sql/table_model.h"

/// PostgreSQL 14 and later: the pieces of its script, for running on a live database.
namespace esker::sql::postgres {

/// A literal that means the same whatever `standard_conforming_strings` is.
std::string Literal(std::string_view text);

struct Step {
  SqlStatement statement;
  std::string done;        ///< A condition that holds once the statement is not needed.
  bool live_only = false;  ///< It brings an existing table up to date, so scripts leave it out.
};

/// `table` with the primary key that PostgreSQL allows. Warns about all that it cannot express.
TableModel Nearest(const TableModel& table, SqlScript& script);

/// In the order to run them. Everything from here on takes a table from Nearest.
std::vector<Step> Steps(const TableModel& table);

/// The procedures, and the function that they read bounds with.
std::vector<Step> UpkeepSteps(const TableModel& table);

/// The signature of the procedure for "extend" or "retain". Extend's comment is the stored plan.
std::string Signature(const TableModel& table, std::string_view job);

/// A CALL of that procedure, with `more` arguments after the time.
std::string Call(const TableModel& table, std::string_view job, const std::string& more = "");

/// A query for the names of the partitions that retain would remove.
std::string ExpiredQuery(const TableModel& table);

/// The advisory lock that upkeep and apply hold.
int64_t LockKey(const TableName& name);

/// What a migration must know of an unpartitioned table, beyond the plan.
struct Unpartitioned {
  std::vector<std::string> stored_columns;  ///< All but the generated ones.
  std::vector<std::string> identity_columns;
};

/// One transaction that renames the table, creates the partitioned one and copies the rows.
std::vector<SqlStatement> Migration(const TableModel& table, const Unpartitioned& old);

}  // namespace esker::sql::postgres
