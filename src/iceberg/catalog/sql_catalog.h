#pragma once

#include <memory>

#include "base/result.h"
#include "iceberg/catalog.h"
#include "iceberg/catalog/config.h"
#include "store/open_store.h"

namespace esker::iceberg {

/// The catalog that PyIceberg's SqlCatalog and Java's JdbcCatalog keep in the tables
/// `iceberg_tables` and `iceberg_namespace_properties`. A commit writes a metadata file, and swaps
/// the pointer only if it has not moved. Creating a table creates whatever else is missing.
///
/// With no name in `config`, it is the only catalog in the database, or "default" if there is none.
Result<std::shared_ptr<Catalog>> OpenSqlCatalog(CatalogConfig config, const TableEnv& env,
                                                const StoreOptions& store_options);

}  // namespace esker::iceberg
