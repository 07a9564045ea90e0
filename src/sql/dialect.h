#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "sql/script.h"
#include "sql/table_model.h"
#include "sql/text.h"

namespace esker::sql {

/// The one renderer interface: the rules that Resolve applies, and a function that writes SQL.
struct Dialect {
  std::string_view name;
  std::string_view title;  ///< The product, as warnings call it.
  std::string (*quote)(std::string_view name) = nullptr;
  NameLimit object_names;
  NameLimit column_names;
  bool columns_ignore_case = false;
  std::string_view default_schema;  ///< Empty: a bare table name stays bare.
  bool takes_catalog = false;       ///< Whether a table's name may have three parts.
  bool takes_also_by = false;
  bool parses_semicolon = true;  ///< If not, only its shell takes one after a statement.
  std::string_view batch_separator;

  /// Appends statements and warnings, and fills in the upkeep.
  Result<void> (*render)(const TableModel& table, SqlScript& script) = nullptr;
};

extern const Dialect kSqlServer;
extern const Dialect kSynapse;
extern const Dialect kFabric;
extern const Dialect kPostgres;
extern const Dialect kClickHouse;
extern const Dialect kSnowflake;
extern const Dialect kDelta;
extern const Dialect kIceberg;
extern const Dialect kDuckDb;

}  // namespace esker::sql
