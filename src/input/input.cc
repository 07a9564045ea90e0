#include "input/input.h"

#include <arrow/api.h>

#include "base/text.h"
#include "engine/conform.h"
#include "input/column_builder.h"
#include "input/source.h"
#include "input/text/blocks.h"
#include "table/arrow_schema.h"

namespace esker {
namespace input {
namespace {

/// Text that types are first guessed from, shared among the files.
constexpr int64_t kSampleBytes = 256 * kKiB;
constexpr int64_t kLeastSampleBytes = 16 * kKiB;

Result<InputFormat> FormatOf(const InputFile& file, const InputHints& hints) {
  if (hints.format) return *hints.format;
  const auto named = FormatOfName(file.name);
  if (named == InputFormat::kParquet || named == InputFormat::kArrow) return *named;
  const auto object = ESKER_TRY(file.open(file.bytes));
  std::string magic(std::min<int64_t>(object->size(), 8), '\0');
  ESKER_TRY(object->ReadAt(0, magic));
  if (magic.starts_with("PAR1\x15")) return InputFormat::kParquet;
  if (magic.starts_with("ARROW1") || magic.starts_with("\xFF\xFF\xFF\xFF"))
    return InputFormat::kArrow;
  if (named) return *named;

  const auto blocks = ESKER_TRY(BlockReader::Open({file, hints.encoding}, CutAtLastLine, 4 * kKiB));
  const Block head = ESKER_TRY(blocks->Next()).value_or(Block{});
  std::string_view text = Trim(head.text);
  if (text.starts_with('[')) text = Trim(text.substr(1));
  return text.starts_with('{') ? InputFormat::kJsonLines : InputFormat::kCsv;
}

Result<SourcePtr> OpenSource(const InputFile& file, const SourceSetting& setting) {
  switch (ESKER_TRY(FormatOf(file, setting.surroundings->options.hints))) {
    case InputFormat::kParquet:
      return OpenParquet(file, setting);
    case InputFormat::kArrow:
      return OpenArrowFile(file, setting);
    case InputFormat::kJsonLines:
      return OpenJsonLines(file, setting);
    default:
      return OpenCsv(file, setting);
  }
}

/// Lets every column and member be missing from some file.
void Relax(std::vector<Field>& fields, TypeId parent) {
  if (parent == TypeId::kVariant) return;
  for (Field& field : fields) {
    if (parent != TypeId::kMap || &field != fields.data()) field.nullable = true;
    Relax(field.children, field.type.id);
  }
}

Schema Renumbered(Schema schema) {
  const auto clear = [](this const auto& self, std::vector<Field>& fields) -> void {
    for (Field& field : fields) {
      field.id = 0;
      self(field.children);
    }
  };
  clear(schema.fields);
  AssignFieldIds(schema, 0);
  return schema;
}

/// Turns a source's batches into the input's.
struct Joining {
  std::string name;
  Schema from;  ///< The source's columns and then its folders', with the ids of `to`.
  std::shared_ptr<const Schema> to;
  std::vector<Value> folder_values;

  [[nodiscard]] Result<BatchPtr> Apply(BatchPtr batch) const {
    for (const Value& value : folder_values) {
      const Field& field = from.fields[batch->num_columns()];
      const auto column = ESKER_TRY(RepeatValue(value, field, batch->num_rows()));
      batch = batch
                  ->AddColumn(batch->num_columns(),
                              arrow::field(field.name, column->type(), field.nullable), column)
                  .ValueOrDie();
    }
    return At(name, Conform(batch, from, *to, Missing::kWriteDefault));
  }
};

class UnitedInput final : public Input {
 public:
  struct Member {
    SourcePtr source;
    FolderValues folder_values;  ///< Those that the source does not supply itself.
  };

  UnitedInput(std::vector<Member> members, std::shared_ptr<Surroundings> surroundings,
              ThreadPool* pool)
      : members_(std::move(members)),
        surroundings_(std::move(surroundings)),
        pool_(pool != nullptr ? pool : &no_threads_) {}

  Result<void> Open() {
    ExpectTypedColumns();
    const auto sampled = Infer(std::max(kSampleBytes / std::ssize(members_), kLeastSampleBytes));
    if (!sampled && !settle_again_) return sampled;
    if (!sampled) ESKER_TRY(Infer(std::nullopt));
    return Unite();
  }

  [[nodiscard]] const Schema& schema() const override { return *schema_; }

  Result<std::vector<Split>> Splits() override {
    std::vector<Split> splits;
    for (const Member& member : members_) {
      std::vector<Split> own = ESKER_TRY(member.source->Splits(row_));
      const Schema columns = Renumbered(ColumnsOf(member));
      if (columns != *schema_ || !member.folder_values.empty())
        ESKER_TRY(Join(member, columns, own));
      std::ranges::move(own, std::back_inserter(splits));
    }
    return splits;
  }

  Result<bool> Reconsider() override {
    if (complete_ || !surroundings_->guess_failed.exchange(false)) return false;
    const ReadingPtr before = row_;
    ESKER_TRY(Infer(std::nullopt));
    if (*before == *row_) return false;
    surroundings_->value_notes.Clear();
    ESKER_TRY(Unite());
    return true;
  }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> all = surroundings_->notes.All();
    std::ranges::copy(settled_notes_, std::back_inserter(all));
    std::ranges::move(surroundings_->value_notes.All(), std::back_inserter(all));
    return all;
  }

 private:
  /// Text beside typed files takes their types, as it would a table's.
  void ExpectTypedColumns() {
    std::vector<Field>& existing = surroundings_->options.existing;
    std::set<std::string> known;
    for (const Field& field : existing) known.insert(Lower(field.name));
    for (const Member& member : members_) {
      for (Field& field : member.source->TypedColumns()) {
        if (known.insert(Lower(field.name)).second) existing.push_back(std::move(field));
      }
    }
  }

  /// Settles how text is read, from the first `bytes` of each source or from all of it.
  Result<void> Infer(std::optional<int64_t> bytes) {
    Guess row(surroundings_->options);
    std::mutex mutex;
    complete_ = true;
    settle_again_ = false;
    ESKER_TRY(pool_->ForEach(members_.size(), [&](size_t i) -> Result<void> {
      Guess own(surroundings_->options);
      const bool all = ESKER_TRY(members_[i].source->Observe(own, bytes, *pool_));
      ObserveFolderValues(members_[i].folder_values, static_cast<int>(i), own);
      const std::scoped_lock lock(mutex);
      complete_ &= all;
      row.Merge(own);
      return {};
    }));
    Guess::Settling settling{
        .complete = complete_, .describe = [&](Place place) {
          const Source& source = *members_[place.source].source;
          return place.position == kInFolderName ? source.name() : source.Describe(place.position);
        }};
    auto settled = row.Settle(settling);
    settle_again_ = !settled && !complete_;
    row_ = std::make_shared<const Reading>(ESKER_TRY(std::move(settled)));
    settled_notes_ = std::move(settling.notes);
    return {};
  }

  [[nodiscard]] Schema ColumnsOf(const Member& member) const {
    Schema columns = member.source->Columns(*row_);
    for (const auto& [key, value] : member.folder_values) {
      columns.fields.push_back(row_->Find(key)->ToField());
    }
    return columns;
  }

  Result<void> Unite() {
    std::optional<Schema> united;
    Schema last;
    for (const Member& member : members_) {
      Schema columns = Renumbered(ColumnsOf(member));
      if (columns.fields.empty() || columns == last) continue;
      last = columns;
      ESKER_TRY(At(member.source->name(), CheckSchema(columns)));
      if (!united) {
        united = std::move(columns);
        continue;
      }
      Relax(united->fields, TypeId::kStruct);
      Relax(columns.fields, TypeId::kStruct);
      const std::string place =
          std::format("{} does not fit the files before it", member.source->name());
      united = Renumbered(ESKER_TRY(At(place, MergeSchemas(*united, columns, CanWiden))));
    }
    if (!united) {
      return Fail(ErrorKind::kInvalidInput, "{} is empty: it has no columns",
                  members_[0].source->name());
    }
    ESKER_TRY(RequireDeclared(*united));
    schema_ = std::make_shared<const Schema>(*std::move(united));
    return {};
  }

  /// Keeps what the plan declares as never null so, which every file must then have.
  Result<void> RequireDeclared(Schema& united) const {
    for (const Field& declared : surroundings_->options.declared) {
      const auto is_it = [&](const Field& field) {
        return EqualsIgnoringCase(field.name, declared.name);
      };
      const auto found = std::ranges::find_if(united.fields, is_it);
      if (declared.nullable || found == united.fields.end() || !found->nullable) continue;
      found->nullable = false;
      for (const Member& member : members_) {
        const Schema columns = ColumnsOf(member);
        if (!columns.fields.empty() && std::ranges::none_of(columns.fields, is_it)) {
          return Fail(ErrorKind::kSchemaMismatch, "{} lacks column '{}', which may not be null",
                      member.source->name(), declared.name);
        }
      }
    }
    return {};
  }

  Result<Value> FolderValue(const std::string& key, const std::string& text) const {
    const auto builder = ColumnBuilder::Make(*row_->Find(key), *surroundings_, false);
    const Refusal refusal = builder->Append({text});
    if (refusal != Refusal::kNone) return std::unexpected(builder->Explain(text, refusal));
    return ValueAt(*builder->Finish(), 0);
  }

  Result<void> Join(const Member& member, const Schema& columns, std::vector<Split>& splits) const {
    const auto joining =
        std::make_shared<Joining>(member.source->name(), WithIdsFrom(*schema_, columns), schema_);
    std::vector<ColumnStats> folder_stats;
    size_t position = columns.fields.size() - member.folder_values.size();
    for (const auto& [key, text] : member.folder_values) {
      const Value value = ESKER_TRY(At(joining->name, FolderValue(key, text)));
      const Field& field = joining->from.fields[position++];
      joining->folder_values.push_back(value);
      if (!IsNull(value) && field.type.id != TypeId::kDouble &&
          FindField(*schema_, field.id)->type == field.type) {
        folder_stats.push_back(
            {.field_id = field.id, .lower = value, .upper = value, .null_count = 0});
      }
    }
    // By the ids that the source's statistics have: its own field, and the input's.
    std::unordered_map<int, std::pair<const Field*, const Field*>> fields;
    const Schema own = Renumbered(member.source->Columns(*row_));
    std::vector<const Field*> joined;
    ForEachField(joining->from, [&](const Field& field) { joined.push_back(&field); });
    std::unordered_map<int, const Field*> united;
    ForEachField(*schema_, [&](const Field& field) { united[field.id] = &field; });
    position = 0;
    ForEachField(own, [&](const Field& field) {
      fields[field.id] = {&field, united[joined[position++]->id]};
    });

    for (Split& split : splits) {
      for (ColumnStats& stats : split.stats) {
        const auto [before, after] = fields.at(stats.field_id);
        stats.field_id = after->id;
        stats.lower = WidenValue(stats.lower, before->type, after->type);
        stats.upper = WidenValue(stats.upper, before->type, after->type);
      }
      split.stats.insert(split.stats.end(), folder_stats.begin(), folder_stats.end());
      split.open = [open = std::move(split.open), joining]() -> Result<BatchStream> {
        return [next = ESKER_TRY(open()), joining]() -> Result<BatchPtr> {
          BatchPtr batch = ESKER_TRY(next());
          return batch == nullptr ? nullptr : joining->Apply(std::move(batch));
        };
      };
    }
    return {};
  }

  std::vector<Member> members_;
  std::shared_ptr<Surroundings> surroundings_;
  ThreadPool no_threads_{0};
  ThreadPool* pool_;
  bool complete_ = false;      ///< Whether row_ was settled on every value.
  bool settle_again_ = false;  ///< Whether the sample alone left a doubt.
  ReadingPtr row_;
  std::vector<std::string> settled_notes_;
  std::shared_ptr<const Schema> schema_;
};

Result<std::unique_ptr<Input>> OpenUnited(std::vector<UnitedInput::Member> members,
                                          std::shared_ptr<Surroundings> surroundings,
                                          ThreadPool* pool) {
  auto united = std::make_unique<UnitedInput>(std::move(members), std::move(surroundings), pool);
  ESKER_TRY(united->Open());
  return united;
}

}  // namespace
}  // namespace input

Result<std::unique_ptr<Input>> OpenInput(std::shared_ptr<Store> store, ThreadPool& pool,
                                         const std::vector<std::string>& locations,
                                         const InputOptions& options) {
  if (locations.empty()) return Fail(ErrorKind::kUsage, "no input is given");
  const auto surroundings = std::make_shared<input::Surroundings>(options);
  const auto files = ESKER_TRY(input::FindInputFiles(store, pool, locations, surroundings->notes));
  std::vector<input::UnitedInput::Member> members(files.size());
  ESKER_TRY(pool.ForEach(files.size(), [&](size_t i) -> Result<void> {
    auto& [source, folder_values] = members[i];
    source = ESKER_TRY(input::OpenSource(files[i], {static_cast<int>(i), surroundings}));
    folder_values = files[i].folder_values;
    std::erase_if(folder_values,
                  [&](const auto& folder) { return source->Supplies(folder.first); });
    return {};
  }));
  return input::OpenUnited(std::move(members), surroundings, &pool);
}

Result<std::unique_ptr<Input>> OpenInput(std::shared_ptr<arrow::RecordBatchReader> reader,
                                         const InputOptions& options) {
  const auto surroundings = std::make_shared<input::Surroundings>(options);
  auto source = ESKER_TRY(input::OpenArrowStream(std::move(reader), {0, surroundings}));
  return input::OpenUnited({{std::move(source)}}, surroundings, nullptr);
}

}  // namespace esker
