#include "iceberg/catalog/open_catalog.h"

#include "base/text.h"
#include "iceberg/catalog/config.h"
#include "iceberg/catalog/rest_catalog.h"
#include "iceberg/catalog/sql_catalog.h"

namespace esker::iceberg {

Result<std::shared_ptr<Catalog>> OpenCatalog(std::string_view uri_or_name, const TableEnv& env,
                                             const StoreOptions& store_options) {
  CatalogConfig config = ESKER_TRY(ResolveCatalog(uri_or_name));
  const std::string uri = Lower(Setting(config.properties, "uri"));
  std::string type = Lower(Setting(config.properties, "type"));
  if (type.empty()) {
    if (uri.empty()) return Fail(ErrorKind::kUsage, "the catalog '{}' has no uri", config.name);
    type = uri.substr(0, uri.find_first_of("+:"));
  }
  if (type == "rest" || type == "http" || type == "https") {
    return OpenRestCatalog(std::move(config.properties), *env.clock, store_options);
  }
  if (type == "sql" || type == "jdbc" || type == "sqlite" || type.starts_with("postgres")) {
    return OpenSqlCatalog(std::move(config), env, store_options);
  }
  return Fail(ErrorKind::kUnsupported,
              "{} catalogs are not supported; REST, SQLite and PostgreSQL are", type);
}

}  // namespace esker::iceberg
