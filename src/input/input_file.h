#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "input/input.h"
#include "input/reading.h"

namespace esker::input {

/// One file to read, which can be opened any number of times.
struct InputFile {
  std::string name;
  int64_t bytes = 0;
  ParquetFile::Opener open;
  FolderValues folder_values;
};

/// The files at `locations`, those of a folder by name. Standard input and pipes are first copied
/// to temporary files that have no name.
Result<std::vector<InputFile>> FindInputFiles(const std::shared_ptr<Store>& store, ThreadPool& pool,
                                              const std::vector<std::string>& locations,
                                              Notes& notes);

/// The format that a name's ending stands for, looking past `.gz` and the like.
std::optional<InputFormat> FormatOfName(std::string_view name);

}  // namespace esker::input
