#include "table/rebase.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

namespace esker {
namespace {

using Op = Predicate::Op;

std::unexpected<Error> Conflict(const Table& table, std::string_view what) {
  return Fail(ErrorKind::kConflict, "{} changed meanwhile: {}", table.info().name, what);
}

/// A value at or below, and one at or above, some value of the partition source in the file.
std::pair<Value, Value> KnownBounds(const DataFile& file, const PartitionSpec& spec, size_t field) {
  if (spec.fields[field].transform.kind == TransformKind::kIdentity) {
    return {file.partition[field], file.partition[field]};
  }
  const ColumnStats* stats = file.StatsFor(spec.fields[field].source_id);
  if (stats == nullptr) return {};
  return {stats->lower, stats->upper};
}

/// A filter that lists all of `files` and few others, so that checking them is quick enough to fit
/// between two commits of a busy writer.
Predicate FilterAround(const std::vector<DataFile>& files, const TableInfo& table) {
  const auto spec = table.specs.find(files[0].spec_id);
  if (spec == table.specs.end() || spec->second.fields.empty()) return {};
  const Field* source = FindField(table.shape.schema, spec->second.fields[0].source_id);
  if (source == nullptr || source->type.id < TypeId::kDate) return {};
  Value lowest;
  Value highest;
  for (const DataFile& file : files) {
    if (file.spec_id != spec->first || file.partition.empty()) return {};
    const auto [lower, upper] = KnownBounds(file, spec->second, 0);
    if (IsNull(lower) || IsNull(upper)) return {};
    if (IsNull(lowest) || CompareValues(lower, lowest) < 0) lowest = lower;
    if (CompareValues(upper, highest) > 0) highest = upper;
  }
  const auto bound = [&](Op op, const Value& value) {
    return Predicate{.op = op, .field_id = source->id, .type = source->type, .values = {value}};
  };
  return Combine(Op::kAnd, {bound(Op::kGreaterOrEqual, lowest), bound(Op::kLessOrEqual, highest)});
}

/// A delete that has gone counts as much as a new one: a rollback has brought its rows back.
bool SameDeletes(const DataFile& before, const DataFile& now, bool new_equality_is_harmless) {
  using Key = std::tuple<std::string_view, int64_t, std::string_view>;
  const auto key = [](const DeleteFile& file) {
    return Key(file.path, file.offset, file.inline_vector);
  };
  std::set<Key> known;
  for (const auto& file : before.deletes) known.insert(key(*file));
  std::set<Key> unseen = known;
  for (const auto& file : now.deletes) {
    unseen.erase(key(*file));
    const bool harmless = new_equality_is_harmless && file->kind == DeleteKind::kEquality;
    if (!harmless && !known.contains(key(*file))) return false;
  }
  return unseen.empty();
}

Result<void> CheckNoNewEqualityDeletes(const FileListing& now, const Table& base) {
  if (now.equality_deletes.empty()) return {};
  const FileListing before = ESKER_TRY(base.ListFiles({.stats_for = std::vector<int>{}}));
  const std::set<std::string_view> known(before.equality_deletes.begin(),
                                         before.equality_deletes.end());
  for (const std::string& path : now.equality_deletes) {
    if (!known.contains(path)) return Conflict(base, "rows were deleted by " + path);
  }
  return {};
}

Result<void> CheckRemoved(const Change& change, const Table& base, const Table& newer) {
  if (change.removed.empty()) return {};
  const bool rewrites = change.operation == Operation::kRewrite;
  const bool moves = rewrites && !change.read_version;
  ListFilesOptions options{.stats_for = std::vector<int>{}};
  const bool needs_all = moves && newer.info().can.partition_evolution;
  if (!needs_all && newer.info().shape.schema == base.info().shape.schema) {
    options.filter = FilterAround(change.removed, base.info());
  }
  const FileListing listing = ESKER_TRY(newer.ListFiles(options));
  std::unordered_map<std::string_view, const DataFile*> live;
  for (const DataFile& file : listing.files) live.emplace(file.path, &file);
  for (const DataFile& file : change.removed) {
    const auto found = live.find(file.path);
    if (found == live.end()) return Conflict(newer, file.path + " was removed");
    const DataFile& now = *found->second;
    if (now.first_row_id != file.first_row_id || now.sequence != file.sequence ||
        now.spec_id != file.spec_id) {
      return Conflict(newer, file.path + " was added again");
    }
    if (!SameDeletes(file, now, rewrites && !moves)) {
      return Conflict(newer, "the deleted rows of " + file.path + " are different");
    }
  }
  return moves ? CheckNoNewEqualityDeletes(listing, base) : Result<void>{};
}

/// Whether files written with these fields read rightly under `target`.
Result<void> CheckFits(const std::vector<Field>& written, const std::vector<Field>& target,
                       const Table& table) {
  std::map<int, const Field*> unwritten;
  for (const Field& field : target) unwritten.emplace(field.id, &field);
  for (const Field& field : written) {
    const auto node = unwritten.extract(field.id);
    const Field* now = node.empty() ? nullptr : node.mapped();
    if (now == nullptr || now->stored_name() != field.stored_name() ||
        now->stores_id != field.stores_id) {
      return Conflict(table, std::format("column '{}' is no longer stored as it was", field.name));
    }
    if (now->type != field.type &&
        !(CanWiden(field.type, now->type) && table.MayPromote(field.type, now->type))) {
      return Conflict(table, std::format("column '{}' is now {}", field.name, TypeName(now->type)));
    }
    if (field.nullable && !now->nullable) {
      return Conflict(table, std::format("column '{}' is now required", field.name));
    }
    if (!field.children.empty()) ESKER_TRY(CheckFits(field.children, now->children, table));
  }
  for (const auto& [id, field] : unwritten) {
    if (!field->nullable && IsNull(field->initial_default)) {
      return Conflict(table, std::format("the required column '{}' was added", field->name));
    }
  }
  return {};
}

Result<Schema> RebaseSchema(const Schema& ours, const Table& base, const Table& newer) {
  const Schema& theirs = newer.info().shape.schema;
  if (ours == base.info().shape.schema) return theirs;
  // Merging goes by name, and must not bring back a column that was dropped or renamed.
  if (base.info().exists) {
    ESKER_TRY(CheckFits(base.info().shape.schema.fields, theirs.fields, newer));
  }
  auto merged = MergeSchemas(
      theirs, ours, [&](const Type& from, const Type& to) { return newer.MayPromote(from, to); });
  if (!merged) return Conflict(newer, merged.error().message);
  return newer.ProposeSchema(*std::move(merged));
}

Result<PartitionSpec> RebaseSpec(const Change& change, const Table& base, const Table& newer) {
  const TableShape& ours = *change.shape;
  const TableShape& theirs = newer.info().shape;
  if (SamePartitioning(ours.spec, theirs.spec)) return theirs.spec;
  if (base.info().exists) {
    const PartitionSpec& original = base.info().shape.spec;
    if (SamePartitioning(theirs.spec, original)) {
      PartitionSpec unnumbered{.fields = ours.spec.fields};
      for (PartitionField& field : unnumbered.fields) field.id = 0;
      return unnumbered;
    }
    const bool adds_rows = !change.added.empty() && change.operation != Operation::kRewrite;
    if (SamePartitioning(ours.spec, original) && !adds_rows) return theirs.spec;
  }
  return Fail(change.operation == Operation::kRewrite ? ErrorKind::kConflict
                                                      : ErrorKind::kPartitionSpecDrift,
              "another writer has meanwhile partitioned {} by {}, but this one asks for {}",
              newer.info().name, DescribeSpec(theirs.spec, theirs.schema),
              DescribeSpec(ours.spec, ours.schema));
}

Result<TableShape> RebaseShape(const Change& change, const Table& base, const Table& newer) {
  const TableShape& ours = *change.shape;
  const TableShape& theirs = newer.info().shape;
  TableShape shape = theirs;
  shape.schema = ESKER_TRY(RebaseSchema(ours.schema, base, newer));
  shape.spec = ESKER_TRY(RebaseSpec(change, base, newer));
  if (ours.sort_order.fields != base.info().shape.sort_order.fields &&
      ours.sort_order.fields != theirs.sort_order.fields) {
    shape.sort_order = {.fields = ours.sort_order.fields};
  }
  if (shape == theirs) return shape;
  ESKER_TRY(CheckFits(ours.schema.fields, shape.schema.fields, newer));
  for (PartitionField& field : shape.spec.fields) {
    const Field* source = FindField(shape.schema, field.source_id);
    if (source != nullptr) field.type = TransformedType(field.transform, source->type);
  }
  return newer.ProposeLayout(std::move(shape));
}

const PartitionSpec* SpecOf(int id, const std::optional<TableShape>& shape, const Table& table) {
  if (shape && shape->spec.id == id) return &shape->spec;
  const auto found = table.info().specs.find(id);
  return found == table.info().specs.end() ? nullptr : &found->second;
}

/// Both specs partition alike, though perhaps in another order and with wider types.
PartitionValues Translate(const PartitionValues& values, const PartitionSpec& from,
                          const PartitionSpec& to) {
  PartitionValues translated(to.fields.size());
  for (size_t i = 0; i < to.fields.size(); ++i) {
    for (size_t j = 0; j < from.fields.size(); ++j) {
      if (from.fields[j].source_id == to.fields[i].source_id &&
          from.fields[j].transform == to.fields[i].transform) {
        translated[i] = WidenValue(values[j], from.fields[j].type, to.fields[i].type);
      }
    }
  }
  return translated;
}

void WidenStats(DataFile& file, const Schema& from, const Schema& to) {
  for (ColumnStats& column : file.stats) {
    const Field* before = FindField(from, column.field_id);
    const Field* now = FindField(to, column.field_id);
    if (before == nullptr || now == nullptr) continue;
    column.lower = WidenValue(column.lower, before->type, now->type);
    column.upper = WidenValue(column.upper, before->type, now->type);
  }
}

/// Describes the added files of `rebased`, written for `change`, in the newer table's terms.
Result<void> RelabelAdded(Change& rebased, const Change& change, const Table& base,
                          const Table& newer) {
  if (rebased.added.empty()) return {};
  const TableShape& written = change.shape ? *change.shape : base.info().shape;
  const TableShape& target = rebased.shape ? *rebased.shape : newer.info().shape;
  ESKER_TRY(CheckFits(written.schema.fields, target.schema.fields, newer));
  if (newer.info().generated_columns != base.info().generated_columns) {
    return Conflict(newer, "its generated columns are different");
  }
  const bool same_schema = written.schema == target.schema;
  for (DataFile& file : rebased.added) {
    const PartitionSpec* from = SpecOf(file.spec_id, change.shape, base);
    const bool follows_default = from == &written.spec && SamePartitioning(*from, target.spec);
    const PartitionSpec* to =
        follows_default ? &target.spec : SpecOf(file.spec_id, std::nullopt, newer);
    if (from == nullptr || to == nullptr || !SamePartitioning(*from, *to)) {
      return Conflict(newer, "its partitioning is different");
    }
    file.spec_id = to->id;
    file.partition = Translate(file.partition, *from, *to);
    if (file.sort_order_id == written.sort_order.id &&
        written.sort_order.fields == target.sort_order.fields) {
      file.sort_order_id = target.sort_order.id;
    }
    if (!same_schema) WidenStats(file, written.schema, target.schema);
  }
  return {};
}

/// A new value may be built on the old one, as a plan is, and must not undo another writer's.
Result<void> CheckProperties(const Change& change, const Table& base, const Table& newer) {
  const auto value_in = [](const Table& table, const std::string& key) {
    const Properties& all = table.info().properties;
    return all.contains(key) ? std::optional(all.at(key)) : std::nullopt;
  };
  for (const auto& [key, wanted] : change.properties) {
    const auto now = value_in(newer, key);
    if (base.info().exists && now != value_in(base, key) && now != wanted) {
      return Conflict(newer, std::format("its property {} is different", key));
    }
  }
  return {};
}

}  // namespace

Result<Change> Rebase(const Change& change, const Table& base, const Table& newer) {
  if (!newer.info().exists) {
    if (base.info().exists) return Conflict(newer, "it was dropped");
    return change;
  }
  if (change.operation == Operation::kRewrite) {
    if (newer.info().shape.schema != base.info().shape.schema) {
      return Conflict(newer, "its schema is different");
    }
    if (newer.info().lineage_fields != base.info().lineage_fields) {
      return Conflict(newer, "it tracks row lineage differently");
    }
  }
  ESKER_TRY(CheckProperties(change, base, newer));
  ESKER_TRY(CheckRemoved(change, base, newer));
  Change rebased = change;
  if (change.shape) rebased.shape = ESKER_TRY(RebaseShape(change, base, newer));
  ESKER_TRY(RelabelAdded(rebased, change, base, newer));
  return rebased;
}

}  // namespace esker
