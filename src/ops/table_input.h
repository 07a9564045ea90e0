#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/result.h"
#include "engine/read/table_reader.h"
#include "input/input.h"
#include "ops/context.h"
#include "table/table.h"

namespace esker {

/// The live rows of these files of `table`.
std::unique_ptr<Input> MakeTableInput(TablePtr table, std::vector<DataFile> files);

/// INPUT as the commands take it: files and folders, or one table, which is read as a table.
Result<std::unique_ptr<Input>> OpenAnyInput(Context& context,
                                            const std::vector<std::string>& locations,
                                            const InputOptions& options);

/// The splits of all of `files`, in order, with the footers read in parallel.
Result<std::vector<Split>> SplitFiles(TableReader& reader, std::span<const DataFile> files,
                                      ThreadPool& pool);

}  // namespace esker
