#include "input/typed_source.h"

#include <arrow/api.h>

#include "base/text.h"
#include "engine/conform.h"
#include "engine/read/arrow_import.h"
#include "input/column_builder.h"
#include "table/arrow_schema.h"

namespace esker::input {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

bool IsBytes(TypeId id) { return id == TypeId::kString || id == TypeId::kBinary; }

bool MaySpellTimes(TypeId id) {
  return id == TypeId::kString || (id >= TypeId::kInt && id <= TypeId::kDecimal);
}

/// One value as text, which `scratch` holds.
Cell CellAt(const arrow::Array& column, const Type& type, int64_t row, std::string& scratch) {
  Value value = ValueAt(column, row);
  if (IsNull(value)) return {};
  const bool is_string = type.id == TypeId::kString;
  scratch = is_string ? std::get<std::string>(std::move(value)) : FormatValue(value, type);
  return {scratch, is_string ? Cell::Kind::kString : Cell::Kind::kLiteral};
}

/// Turns batches of a source's own schema into those of its Columns.
struct Retyping {
  std::string name;
  Schema from;
  Schema to;
  std::vector<int> through_text;
  ReadingPtr row;
  std::shared_ptr<Surroundings> surroundings;

  [[nodiscard]] Result<BatchPtr> Apply(BatchPtr batch, int64_t first_row) const {
    Schema now = from;
    for (int i = 0; i < batch->num_columns(); ++i) {
      const Field& wanted = to.fields[i];
      ArrayPtr column = batch->column(i);
      if (std::ranges::contains(through_text, i)) {
        column = ESKER_TRY(Respell(*column, from.fields[i], first_row));
      } else if (IsBytes(wanted.type.id) && IsBytes(from.fields[i].type.id)) {
        column = ESKER_TRY(At(name, ImportColumn(column, wanted, {})));
      } else if (IsNested(from.fields[i].type.id) && wanted.type != from.fields[i].type) {
        return Fail(ErrorKind::kSchemaMismatch, "{}: column '{}' is a {}, and is declared as {}",
                    name, wanted.name, TypeName(from.fields[i].type), TypeName(wanted.type));
      }
      if (!wanted.nullable && column->null_count() > 0) {
        int64_t null = 0;
        while (column->IsValid(null)) ++null;
        return Fail(ErrorKind::kInvalidInput,
                    "{}, row {}: column '{}' has no value, and may not be null", name,
                    first_row + null + 1, wanted.name);
      }
      if (column == batch->column(i)) continue;
      now.fields[i] = wanted;
      batch =
          batch->SetColumn(i, arrow::field(wanted.name, column->type(), wanted.nullable), column)
              .ValueOrDie();
    }
    return At(name, Conform(batch, now, to, Missing::kWriteDefault));
  }

  [[nodiscard]] Result<ArrayPtr> Respell(const arrow::Array& column, const Field& field,
                                         int64_t first_row) const {
    const auto builder = ColumnBuilder::Make(*row->Find(field.name), *surroundings, true);
    std::string scratch;
    for (int64_t i = 0; i < column.length(); ++i) {
      const Cell cell = CellAt(column, field.type, i, scratch);
      if (const Refusal refusal = builder->Append(cell); refusal != Refusal::kNone) {
        return Fail(ErrorKind::kInvalidInput, "{}, row {}: {}", name, first_row + i + 1,
                    builder->Explain(cell.text, refusal).message);
      }
    }
    return builder->Finish();
  }
};

Split Retyped(Split split, const std::shared_ptr<const Retyping>& retyping, int64_t first_row) {
  std::erase_if(split.stats, [&](const ColumnStats& stats) {
    const Field* after = FindField(retyping->to, stats.field_id);
    return after == nullptr || after->type != FindField(retyping->from, stats.field_id)->type;
  });
  split.open = [open = std::move(split.open), retyping, first_row]() -> Result<BatchStream> {
    return [next = ESKER_TRY(open()), retyping, row = first_row]() mutable -> Result<BatchPtr> {
      const BatchPtr batch = ESKER_TRY(next());
      if (batch == nullptr) return nullptr;
      const int64_t first = std::exchange(row, row + batch->num_rows());
      return Catching(ErrorKind::kInvalidInput, retyping->name,
                      [&] { return retyping->Apply(batch, first); });
    };
  };
  return split;
}

}  // namespace

TypedSource::TypedSource(std::string name, Schema schema, SourceSetting setting)
    : name_(std::move(name)),
      schema_(std::move(schema)),
      setting_(std::move(setting)),
      declared_(schema_) {
  const InputOptions& options = setting_.surroundings->options;
  for (int i = 0; i < std::ssize(declared_.fields); ++i) {
    Field& field = declared_.fields[i];
    const auto declared = std::ranges::find_if(options.declared, [&](const Field& candidate) {
      return EqualsIgnoringCase(candidate.name, field.name);
    });
    if (declared == options.declared.end()) {
      if (EqualsIgnoringCase(field.name, options.time_column) && MaySpellTimes(field.type.id)) {
        through_text_.push_back(i);
      }
      continue;
    }
    if (!CanWiden(field.type, declared->type) && !IsNested(field.type.id) &&
        !(IsBytes(field.type.id) && IsBytes(declared->type.id))) {
      through_text_.push_back(i);
    }
    field.type = declared->type;
    field.nullable = declared->nullable;
    if (!IsNested(field.type.id)) field.children.clear();
  }
}

std::string TypedSource::Describe(int64_t position) const {
  return std::format("{}, row {}", name_, position + 1);
}

std::vector<Field> TypedSource::TypedColumns() const {
  std::vector<Field> fields;
  for (int i = 0; i < std::ssize(declared_.fields); ++i) {
    if (!std::ranges::contains(through_text_, i)) fields.push_back(declared_.fields[i]);
  }
  return fields;
}

bool TypedSource::Supplies(std::string_view column) const {
  return std::ranges::any_of(
      schema_.fields, [&](const Field& own) { return EqualsIgnoringCase(own.name, column); });
}

void TypedSource::ObserveBatch(const arrow::RecordBatch& batch, int64_t first_row,
                               Guess& row) const {
  std::string scratch;
  for (const int i : through_text_) {
    const Field& field = schema_.fields[i];
    Guess& guess = *row.Member(field.name, {setting_.index, 0, i});
    const ArrayPtr column = batch.column(i);
    for (int64_t at = 0; at < batch.num_rows(); ++at) {
      guess.Observe(CellAt(*column, field.type, at, scratch), {setting_.index, first_row + at});
    }
  }
}

Result<bool> TypedSource::Observe(Guess& row, std::optional<int64_t> bytes, ThreadPool& /*pool*/) {
  if (through_text_.empty()) return true;
  for (const int i : through_text_) row.Member(schema_.fields[i].name, {setting_.index, 0, i});
  if (const auto first = OnlyPeek()) {
    if (*first != nullptr) ObserveBatch(**first, 0, row);
    return true;
  }
  int64_t rows = 0;
  for (const Split& split : ESKER_TRY(RawSplits())) {
    const BatchStream next = ESKER_TRY(split.open());
    while (const BatchPtr batch = ESKER_TRY(next())) {
      constexpr int64_t kBytesPerValue = 64;
      ObserveBatch(bytes ? *batch->Slice(0, *bytes / kBytesPerValue) : *batch, rows, row);
      if (bytes) return false;
      rows += batch->num_rows();
    }
  }
  return true;
}

Schema TypedSource::Columns(const Reading& row) const {
  Schema schema = declared_;
  for (const int i : through_text_) {
    const Reading& reading = *row.Find(schema.fields[i].name);
    schema.fields[i].type = reading.type;
    schema.fields[i].nullable = reading.nullable;
  }
  return schema;
}

Result<std::vector<Split>> TypedSource::Splits(const ReadingPtr& row) {
  std::vector<Split> splits = ESKER_TRY(RawSplits());
  if (through_text_.empty() && declared_ == schema_) return splits;
  const auto retyping = std::make_shared<const Retyping>(name_, schema_, Columns(*row),
                                                         through_text_, row, setting_.surroundings);
  int64_t first_row = 0;
  for (Split& split : splits) {
    split = Retyped(std::move(split), retyping, first_row);
    first_row += split.rows.value_or(0);
  }
  return splits;
}

}  // namespace esker::input
