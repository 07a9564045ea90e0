#include "ops/table_input.h"

#include <algorithm>

#include "ops/open_table.h"
#include "store/cache/caching_store.h"
#include "store/path.h"

namespace esker {
namespace {

class TableInput final : public Input {
 public:
  TableInput(TablePtr table, std::vector<DataFile> files)
      : table_(std::move(table)), files_(std::move(files)) {}

  const Schema& schema() const override { return table_->info().shape.schema; }

  Result<std::vector<Split>> Splits() override {
    const auto reader = TableReader::Make(table_->env().store, table_->info(), {schema()});
    return SplitFiles(*reader, files_, *table_->env().pool);
  }

 private:
  TablePtr table_;
  std::vector<DataFile> files_;
};

/// Null for plain files. Reading a table's folder as files would bring deleted rows back.
Result<TablePtr> AsTable(Context& context, const std::string& location) {
  const std::string_view name = FileName(location);
  const bool is_data = std::ranges::any_of(
      std::array{".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".arrow", ".gz", ".zst"},
      [&](std::string_view ending) { return name.ends_with(ending); });
  if (location == "-" || (is_data && !name.contains(".metadata.json"))) return nullptr;
  return FindTable(context, location);
}

}  // namespace

std::unique_ptr<Input> MakeTableInput(TablePtr table, std::vector<DataFile> files) {
  return std::make_unique<TableInput>(std::move(table), std::move(files));
}

Result<std::unique_ptr<Input>> OpenAnyInput(Context& context,
                                            const std::vector<std::string>& locations,
                                            const InputOptions& options) {
  for (const std::string& location : locations) {
    TablePtr table = ESKER_TRY(AsTable(context, location));
    if (!table) continue;
    if (locations.size() > 1) {
      return Fail(ErrorKind::kUsage, "{} is a table, which must be the only input", location);
    }
    FileListing listing = ESKER_TRY(table->ListFiles({}));
    return MakeTableInput(std::move(table), std::move(listing.files));
  }
  return OpenInput(WithoutCache(context.env().store), context.pool(), locations, options);
}

Result<std::vector<Split>> SplitFiles(TableReader& reader, std::span<const DataFile> files,
                                      ThreadPool& pool) {
  std::vector<std::vector<Split>> of_file(files.size());
  ESKER_TRY(pool.ForEach(files.size(), [&](size_t file) -> Result<void> {
    of_file[file] = ESKER_TRY(reader.SplitFile(files[file]));
    return {};
  }));
  std::vector<Split> splits;
  for (std::vector<Split>& some : of_file) std::ranges::move(some, std::back_inserter(splits));
  return splits;
}

}  // namespace esker
