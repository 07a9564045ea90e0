#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

struct pg_conn;

namespace esker {

/// Whether `location` starts with postgresql:// or postgres://, in any letter case.
bool IsPostgresUri(std::string_view location);

/// A libpq session, for one thread. No error quotes the URI or its password. Closing it rolls back
/// an open transaction.
class PostgresConnection {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  /// Fails with kUsage, kDenied or kUnavailable.
  static Result<PostgresConnection> Open(const std::string& uri);

  /// Runs one statement, and returns its rows as text, with "" for NULL. A lock timeout fails with
  /// kUnavailable.
  Result<Rows> Query(const std::string& sql);

  /// The first column of Query.
  Result<std::vector<std::string>> List(const std::string& sql);

 private:
  explicit PostgresConnection(pg_conn* connection);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace esker
