#include "ops/replace_where.h"

#include <set>

#include "base/text.h"

namespace esker {
namespace {

std::string PlaceOf(const DataFile& file, const PartitionSpec& spec) {
  return spec.fields.empty() ? "the table" : DescribePartition(spec, file.partition);
}

}  // namespace

Result<Replacement> Replacement::Plan(const Table& table, const TableShape& shape,
                                      std::string filter) {
  if (Trim(filter).empty()) return Fail(ErrorKind::kUsage, "--replace-where needs a filter");
  Replacement plan;
  plan.filter_ = ESKER_TRY(At("--replace-where", ParsePredicate(filter, shape.schema)));
  plan.text_ = std::move(filter);
  plan.spec_ = shape.spec;
  if (!table.info().exists) return plan;
  // Bound again, since the append may widen or add the columns that it names.
  const Predicate stored =
      ESKER_TRY(At("--replace-where", ParsePredicate(plan.text_, table.info().shape.schema)));
  plan.removed_ = ESKER_TRY(table.ListFiles({stored})).files;
  for (const DataFile& file : plan.removed_) {
    const PartitionSpec& spec = table.info().specs.at(file.spec_id);
    if (MatchFile(stored, spec, file) != Matches::kAll) {
      return Fail(ErrorKind::kUsage,
                  "--replace-where swaps whole partitions, and \"{}\" may take only part of {}",
                  plan.text_, PlaceOf(file, spec));
    }
  }
  return plan;
}

Result<void> Replacement::CheckInput(std::span<const DataFile> added) const {
  for (const DataFile& file : added) {
    if (MatchFile(filter_, spec_, file) != Matches::kAll) {
      return Fail(ErrorKind::kInvalidInput,
                  "the input has rows in {} that are not within --replace-where \"{}\"",
                  PlaceOf(file, spec_), text_);
    }
  }
  return {};
}

Result<void> Replacement::CheckUnchanged(const Table& newer) const {
  if (!newer.info().exists) return {};
  std::set<std::string_view> known;
  for (const DataFile& file : removed_) known.insert(file.path);
  const Predicate filter = ESKER_TRY(ParsePredicate(text_, newer.info().shape.schema));
  const FileListing listing = ESKER_TRY(newer.ListFiles({filter, std::vector<int>()}));
  for (const DataFile& file : listing.files) {
    if (!known.contains(file.path)) {
      return Fail(ErrorKind::kConflict, "another writer added {} to the rows being replaced",
                  file.path);
    }
  }
  return {};
}

}  // namespace esker
