#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "esker/error.h"

/// Arrow's C stream interface, as <arrow/c/abi.h> and every other Arrow library define it.
struct ArrowArrayStream;

#pragma GCC visibility push(default)

/// Esker's C++ API. Its functions throw nothing, and may be called from many threads at once. A
/// table is a folder, an s3:// prefix, or NAMESPACE.NAME in a catalog.
namespace esker::api {

struct Options {
  std::optional<int64_t> memory_bytes;  ///< Unset: 512 MB.
  std::optional<int> threads;           ///< Unset: one for each core.
  std::string catalog;                  ///< An Iceberg catalog's URI or name.
  std::string cache;                    ///< A folder for copies of remote files.
  std::stop_token stop;                 ///< Ends the work early, with kUnavailable.
};

struct ExportRequest {
  std::string to;
  std::string plan;  ///< A storage plan's YAML or JSON. What it leaves out, the table gives.
  std::optional<std::string> format;    ///< Of a new table: "iceberg", the default, or "delta".
  std::optional<std::string> batch_id;  ///< Makes a repeat do nothing.
};

struct OptimizeRequest {
  std::string table;
  std::string plan;   ///< As for export.
  std::string where;  ///< Only partitions that may hold a row matching this SQL condition.
};

struct ScanRequest {
  std::string table;
  std::string where;                 ///< A SQL condition; empty for all rows.
  std::vector<std::string> columns;  ///< Empty for all.
  std::string at;                    ///< A version or a time; empty for the newest.
};

struct Report {
  int64_t rows = 0;  ///< Written.
  int64_t files_added = 0;
  int64_t files_removed = 0;
  std::vector<std::string> warnings;
};

/// Adds files, folders or one table to a table, which it creates if need be, in one commit. After
/// any failure but kCommitUnknown the table is unchanged.
[[nodiscard]] Result<Report> Export(const std::vector<std::string>& inputs,
                                    const ExportRequest& request, const Options& options = {});

/// The same for a stream, which it releases whatever the outcome.
[[nodiscard]] Result<Report> Export(ArrowArrayStream& rows, const ExportRequest& request,
                                    const Options& options = {});

/// Rewrites the partitions that are not laid out. Those committed before a failure stay so.
[[nodiscard]] Result<Report> Optimize(const OptimizeRequest& request, const Options& options = {});

/// Fills `rows` with a stream of the matching rows, which the caller releases.
[[nodiscard]] Result<void> Scan(const ScanRequest& request, ArrowArrayStream& rows,
                                const Options& options = {});

}  // namespace esker::api

#pragma GCC visibility pop
