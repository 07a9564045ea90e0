// The input is a filter on a table with a column of each type, named after it.

#include <algorithm>

#include "harness.h"

namespace esker::fuzz {
namespace {

struct Column {
  const char* name;
  const char* type;
  const char* sample;
};

constexpr auto kColumns = std::to_array<Column>({
    {"boolean", "boolean", "true"},
    {"int", "int", "7"},
    {"long", "long", "-1"},
    {"float", "float", "1.5"},
    {"double", "double", "0"},
    {"decimal", "decimal(9,2)", "12.50"},
    {"wide", "decimal(38,10)", "1"},
    {"day", "date", "2026-04-01"},
    {"clock", "time", "12:00:00"},
    {"wall", "timestamp", "1969-12-31T23:59:59"},
    {"at", "timestamptz", "2026-04-01T00:00:00Z"},
    {"ns", "timestamptz_ns", "2026-04-01T00:00:00Z"},
    {"a text", "string", "b"},
    {"uuid", "uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
    {"binary", "binary", "00ff"},
});

/// A file of one row, partitioned by every transform of every column.
struct OneRow {
  OneRow() {
    for (const Column& column : kColumns) {
      const int id = static_cast<int>(row.size()) + 1;
      const Type type = Must(ParseType(column.type));
      const Value& value = row.emplace_back(Must(ParseValue(column.sample, type)));
      schema.fields.push_back({.id = id, .name = column.name, .type = type});
      file.stats.push_back({id, value, value, 0, 0});
      for (const char* name : {"identity", "bucket[4]", "truncate[10]", "month", "hour"}) {
        const Transform transform = ParseTransform(name);
        if (!CanTransform(transform, type)) continue;
        spec.fields.push_back({id, transform, name, 0, TransformedType(transform, type)});
        file.partition.push_back(ApplyTransform(transform, value, type));
      }
    }
  }

  [[nodiscard]] bool Passes(const Predicate& filter) const {
    const auto passes = [this](const Predicate& part) { return Passes(part); };
    switch (filter.op) {
      case Predicate::Op::kTrue:
        return true;
      case Predicate::Op::kFalse:
        return false;
      case Predicate::Op::kAnd:
        return std::ranges::all_of(filter.children, passes);
      case Predicate::Op::kOr:
        return std::ranges::any_of(filter.children, passes);
      default:
        return MatchValue(filter, row[filter.field_id - 1]);
    }
  }

  Schema schema;
  PartitionSpec spec;
  std::vector<Value> row;
  DataFile file{.rows = 1};
};

}  // namespace

void Fuzz(std::string_view input) {
  static const OneRow kTable;
  const auto filter = ParsePredicate(input, kTable.schema);
  if (!filter) return;
  const Matches wrong = kTable.Passes(*filter) ? Matches::kNone : Matches::kAll;
  Require(MatchStats(*filter, kTable.file.stats, 1) != wrong, "statistics prune rightly");
  Require(MatchPartition(*filter, kTable.spec, kTable.file.partition) != wrong,
          "partitions prune rightly");
}

}  // namespace esker::fuzz
