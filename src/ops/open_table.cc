#include "ops/open_table.h"

#include "base/text.h"
#include "delta/delta.h"
#include "iceberg/iceberg.h"
#include "store/path.h"

namespace esker {
namespace {

constexpr int kDefaultIcebergVersion = 2;

Result<void> CheckOptions(const NewTableOptions& options, std::string_view format) {
  if (format != "iceberg" && format != "delta") {
    return Fail(ErrorKind::kUsage, "--format is iceberg or delta, not '{}'", format);
  }
  const auto version = options.format_version;
  if (version && (format != "iceberg" || *version < 2 || *version > 3)) {
    return Fail(ErrorKind::kUsage, "--format-version is 2 or 3, and only for Iceberg");
  }
  return {};
}

}  // namespace

Result<TablePtr> FindTable(Context& context, const std::string& name) {
  const std::string location = ESKER_TRY(ResolveLocation(name));
  // Delta first: where one root has both, the Iceberg metadata is a mirror of the Delta log.
  if (auto table = ESKER_TRY(delta::Open(context.env(), location))) return table;
  return iceberg::Open(context.env(), location);
}

Result<TablePtr> OpenTable(Context& context, const std::string& name) {
  if (auto table = ESKER_TRY(FindTable(context, name))) return table;
  return Fail(ErrorKind::kNotFound, "there is no Iceberg or Delta table at {}", name);
}

NewTableOptions FormatOf(const Table& table) {
  const TableInfo& info = table.info();
  if (info.format != "iceberg") return {.format = info.format};
  return {.format = info.format, .format_version = info.format_version == "v3" ? 3 : 2};
}

Result<TablePtr> OpenOrBeginTable(Context& context, const std::string& name,
                                  const NewTableOptions& options) {
  auto table = ESKER_TRY(FindTable(context, name));
  const std::string format =
      Lower(options.format.value_or(table ? table->info().format : "iceberg"));
  ESKER_TRY(CheckOptions(options, format));
  if (table) {
    const NewTableOptions actual = FormatOf(*table);
    if (format == actual.format &&
        (!options.format_version || options.format_version == actual.format_version)) {
      return table;
    }
    return Fail(ErrorKind::kUsage,
                "{} is already a table of format {} ({}); to convert it, export it to a new table",
                name, table->info().format, table->info().format_version);
  }
  const std::string location = ESKER_TRY(ResolveLocation(name));
  if (format == "delta") return delta::NewTable(context.env(), location);
  return iceberg::NewTable(context.env(), location,
                           options.format_version.value_or(kDefaultIcebergVersion));
}

}  // namespace esker
