#pragma once

#include <memory>
#include <span>

#include "base/result.h"
#include "store/store.h"
#include "table/data_file.h"

namespace esker {

/// Spark 2 and Databricks may store dates before 1582 and instants before 1900 in Java's hybrid
/// Julian calendar. They mark such a file, and convert as they read it; other engines do not. No
/// copy can mean the same to both, so this fails with kUnsupported if `inputs` has such a value.
///
/// It opens no file unless the statistics of `copies`, written under `schema`, leave room for one.
Result<void> CheckNoHybridCalendar(const std::shared_ptr<Store>& store,
                                   std::span<const DataFile> inputs, const Schema& schema,
                                   std::span<const DataFile> copies);

}  // namespace esker
