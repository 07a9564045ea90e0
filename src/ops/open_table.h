#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "ops/context.h"
#include "table/table.h"

namespace esker {

// The one place in ops that knows the formats by name. `name` is a folder, an s3:// prefix, an
// Iceberg metadata file, or NAMESPACE.NAME when the context has a catalog. A name with a slash is
// always a path.

/// Null if there is no table there.
Result<TablePtr> FindTable(Context& context, const std::string& name);

/// Fails with kNotFound.
Result<TablePtr> OpenTable(Context& context, const std::string& name);

/// The names of the tables in the catalog's namespace `name`. Just `name` if it is a path, or is
/// or could be a table. Fails with kNotFound if it can only be a namespace, and there is none.
Result<std::vector<std::string>> ExpandNamespace(Context& context, const std::string& name);

struct NewTableOptions {
  std::optional<std::string> format;  ///< "iceberg", the default, or "delta".
  std::optional<int> format_version;  ///< Iceberg's: 2, the default, or 3.
};

/// The options that make a new table of the same format as `table`.
NewTableOptions FormatOf(const Table& table);

/// The table, or one that its first commit will create. Fails with kUsage if it exists in another
/// format than the one asked for.
Result<TablePtr> OpenOrBeginTable(Context& context, const std::string& name,
                                  const NewTableOptions& options);

}  // namespace esker
