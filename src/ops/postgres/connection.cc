#include "ops/postgres/connection.h"

#include <libpq-fe.h>

#include <array>

#include "base/text.h"

namespace esker {
namespace {

/// libpq's own messages about a malformed URI quote parts of it, which may be the password.
bool IsWellFormed(const std::string& uri) {
  const std::string_view rest = std::string_view(uri).substr(uri.find("://") + 3);
  const size_t at = rest.rfind('@');
  if (at != std::string_view::npos && rest.find_first_of("@/") != at) return false;
  PQconninfoOption* options = PQconninfoParse(uri.c_str(), nullptr);
  const bool parsed = options != nullptr;
  PQconninfoFree(options);
  return parsed;
}

ErrorKind KindOf(std::string_view state) {
  if (state == "42501" || state.starts_with("28") || state == "25006") return ErrorKind::kDenied;
  if (state.starts_with("40")) return ErrorKind::kConflict;
  if (state.starts_with("54") || state == "53100" || state == "53200")
    return ErrorKind::kLimitExceeded;
  if (state.empty() || state.starts_with("08") || state.starts_with('5'))
    return ErrorKind::kUnavailable;
  if (state.starts_with("0A")) return ErrorKind::kUnsupported;
  return ErrorKind::kSchemaMismatch;
}

std::unexpected<Error> FailureOf(const PGresult* result, const PGconn* connection) {
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(result, code);
    return std::string_view(text == nullptr ? "" : text);
  };
  const std::string_view primary = field(PG_DIAG_MESSAGE_PRIMARY);
  const std::string_view detail = field(PG_DIAG_MESSAGE_DETAIL);
  return Fail(KindOf(field(PG_DIAG_SQLSTATE)), "PostgreSQL: {}{}{}",
              primary.empty() ? Trim(PQerrorMessage(connection)) : primary,
              detail.empty() ? "" : ". ", detail);
}

}  // namespace

bool IsPostgresUri(std::string_view location) {
  const std::string start = Lower(location.substr(0, 13));
  return start.starts_with("postgresql://") || start.starts_with("postgres://");
}

PostgresConnection::PostgresConnection(pg_conn* connection) : connection_(connection, PQfinish) {}

Result<PostgresConnection> PostgresConnection::Open(const std::string& uri) {
  const std::string canonical =
      IsPostgresUri(uri) ? "postgresql" + uri.substr(uri.find("://")) : "";
  if (canonical.empty() || !IsWellFormed(canonical)) {
    return Fail(
        ErrorKind::kUsage,
        "the PostgreSQL URI is malformed; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "and percent-encode any @, / or % inside a part");
  }
  // Settings before `dbname` are defaults for the URI, and those after it override it.
  const std::array<const char*, 5> keys = {"connect_timeout", "fallback_application_name", "dbname",
                                           "client_encoding", nullptr};
  const std::array<const char*, 5> values = {"10", "esker", canonical.c_str(), "UTF8", nullptr};
  PostgresConnection opened(PQconnectdbParams(keys.data(), values.data(), 1));
  PGconn* connection = opened.connection_.get();
  if (PQstatus(connection) != CONNECTION_OK) {
    const bool asked =
        PQconnectionNeedsPassword(connection) != 0 || PQconnectionUsedPassword(connection) != 0;
    return Fail(asked ? ErrorKind::kDenied : ErrorKind::kUnavailable, "PostgreSQL: {}",
                Trim(PQerrorMessage(connection)));
  }
  if (PQserverVersion(connection) < 140000) {
    return Fail(ErrorKind::kUnsupported, "PostgreSQL 14 or later is needed");
  }
  PQsetNoticeProcessor(connection, [](void* /*state*/, const char* /*notice*/) {}, nullptr);
  return opened;
}

Result<PostgresConnection::Rows> PostgresConnection::Query(const std::string& sql) {
  // Unlike PQexec, this refuses a second statement.
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
      PQexecParams(connection_.get(), sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0),
      PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
    return FailureOf(result.get(), connection_.get());
  }
  Rows rows(PQntuples(result.get()));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      rows[row].emplace_back(PQgetvalue(result.get(), row, column));
    }
  }
  return rows;
}

Result<std::vector<std::string>> PostgresConnection::List(const std::string& sql) {
  Rows rows = ESKER_TRY(Query(sql));
  std::vector<std::string> values;
  values.reserve(rows.size());
  for (auto& row : rows) values.push_back(std::move(row.at(0)));
  return values;
}

}  // namespace esker
