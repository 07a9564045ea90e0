#include "ops/open_table.h"

#include <algorithm>

#include "base/text.h"
#include "delta/delta.h"
#include "iceberg/catalog.h"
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

bool IsInCatalog(const Context& context, std::string_view name) {
  return !context.settings().catalog.empty() && !name.contains('/');
}

std::vector<std::string> Levels(std::string_view name) {
  const std::vector<std::string_view> parts = SplitText(name, '.');
  return {parts.begin(), parts.end()};
}

Result<iceberg::TableName> ParseTableName(std::string_view name) {
  std::vector<std::string> levels = Levels(name);
  if (levels.size() < 2 || std::ranges::contains(levels, "")) {
    return Fail(ErrorKind::kUsage,
                "with --catalog, a table is NAMESPACE.NAME, not '{0}'; for a folder, write ./{0}",
                name);
  }
  iceberg::TableName table{.name = std::move(levels.back())};
  levels.pop_back();
  table.levels = std::move(levels);
  return table;
}

Result<TablePtr> BeginInCatalog(Context& context, std::string_view name, std::string_view format,
                                int version) {
  const iceberg::TableName table = ESKER_TRY(ParseTableName(name));
  if (format != "iceberg") return Fail(ErrorKind::kUsage, "a catalog holds only Iceberg tables");
  return iceberg::NewTableInCatalog(context.env(), ESKER_TRY(context.Catalog()), table, version);
}

}  // namespace

Result<TablePtr> FindTable(Context& context, const std::string& name) {
  if (IsInCatalog(context, name)) {
    const auto table = ParseTableName(name);
    if (!table) return nullptr;
    return iceberg::OpenInCatalog(context.env(), ESKER_TRY(context.Catalog()), *table);
  }
  const std::string location = ESKER_TRY(ResolveLocation(name));
  // Each look takes two round trips, which is much of a query that the cache answers.
  Result<TablePtr> delta;
  Result<TablePtr> iceberg;
  const TableEnv env = context.env();
  ESKER_TRY(env.pool->ForEach(2, [&](size_t look) -> Result<void> {
    (look == 0 ? delta : iceberg) = (look == 0 ? delta::Open : iceberg::Open)(env, location);
    return {};
  }));
  // Delta wins: where one root has both, the Iceberg metadata is a mirror of the Delta log.
  if (delta ? *delta != nullptr : delta.error().kind != ErrorKind::kDenied) return delta;
  // A bucket of Iceberg tables may deny every name that Iceberg does not use.
  return iceberg && !*iceberg ? delta : iceberg;
}

Result<TablePtr> OpenTable(Context& context, const std::string& name) {
  if (auto table = ESKER_TRY(FindTable(context, name))) return table;
  if (IsInCatalog(context, name)) {
    ESKER_TRY(ParseTableName(name));
    return Fail(ErrorKind::kNotFound, "the catalog has no table {}", name);
  }
  return Fail(ErrorKind::kNotFound, "there is no Iceberg or Delta table at {}", name);
}

Result<std::vector<std::string>> ExpandNamespace(Context& context, const std::string& name) {
  if (!IsInCatalog(context, name)) return std::vector{name};
  const auto catalog = ESKER_TRY(context.Catalog());
  const auto table = ParseTableName(name);
  if (table) {
    // A table that cannot be loaded is still a table, and opening it will say what is wrong.
    const auto loaded = catalog->Load(*table);
    if (loaded || loaded.error().kind != ErrorKind::kNotFound) return std::vector{name};
  }
  auto listed = catalog->List(Levels(name));
  if (table && !listed && listed.error().kind == ErrorKind::kNotFound) return std::vector{name};
  std::vector<std::string> names;
  for (const auto& each : ESKER_TRY(std::move(listed))) names.push_back(iceberg::DottedName(each));
  return names;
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
  const int version = options.format_version.value_or(kDefaultIcebergVersion);
  if (IsInCatalog(context, name)) return BeginInCatalog(context, name, format, version);
  const std::string location = ESKER_TRY(ResolveLocation(name));
  if (format == "delta") return delta::NewTable(context.env(), location);
  return iceberg::NewTable(context.env(), location, version);
}

}  // namespace esker
