#include "engine/read/deletes.h"

#include <arrow/api.h>

#include <cmath>
#include <limits>

#include "base/limits.h"
#include "table/arrow_schema.h"

namespace esker {
namespace {

constexpr int64_t kKeptBytes = 48 * kMiB;

constexpr int kDeletedPathId = 2147483546;
constexpr int kDeletedPositionId = 2147483545;

/// The compared columns of each row as bytes, so that no key is the start of another.
class RowKeys {
 public:
  static Result<RowKeys> Make(const arrow::RecordBatch& batch, const DeleteFile& deletes) {
    RowKeys keys;
    for (const int id : deletes.equality_ids) {
      keys.columns_.push_back(ESKER_TRY(ColumnById(batch, deletes.equality_schema, id)));
      if (keys.columns_.back()->num_fields() > 0) {
        return Fail(ErrorKind::kUnsupported, "{} deletes by the nested column '{}'", deletes.path,
                    ColumnName(deletes.equality_schema, id));
      }
    }
    return keys;
  }

  /// Valid until the next call.
  std::string_view At(int64_t row) {
    key_.clear();
    for (const auto& column : columns_) {
      const Value value = ValueAt(*column, row);
      key_ += IsNull(value) ? '\0' : '\1';
      std::visit([this](const auto& held) { Append(held); }, value);
    }
    return key_;
  }

 private:
  void Append(std::monostate /*null*/) {}
  void Append(const std::string& bytes) {
    Append(static_cast<uint32_t>(bytes.size()));
    key_ += bytes;
  }
  template <typename Number>
  void Append(Number number) {
    if constexpr (std::is_same_v<Number, double>) {
      if (std::isnan(number)) number = std::numeric_limits<double>::quiet_NaN();
    }
    key_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  arrow::ArrayVector columns_;
  std::string key_;
};

/// A set of RowKeys at about 16 bytes a key beyond the key itself.
class KeySet {
 public:
  explicit KeySet(int64_t most = 0) : slots_(std::bit_ceil<uint64_t>(most + (most / 2) + 1)) {}

  static size_t Hash(std::string_view key) { return std::hash<std::string_view>()(key); }

  void Add(std::string_view key) {
    const size_t hash = Hash(key);
    Slot& slot = slots_[Find(key, hash)];
    if (slot.offset != 0) return;
    slot = {.tag = Tag(hash), .offset = static_cast<uint32_t>(keys_.size())};
    keys_ += key;
  }

  [[nodiscard]] bool Contains(std::string_view key, size_t hash) const {
    return slots_[Find(key, hash)].offset != 0;
  }

  [[nodiscard]] int64_t bytes() const { return keys_.size() + (slots_.size() * sizeof(Slot)); }

 private:
  struct Slot {
    uint32_t tag = 0;
    uint32_t offset = 0;  ///< 0 if it is free.
  };

  static uint32_t Tag(size_t hash) { return hash >> 32; }

  [[nodiscard]] size_t Find(std::string_view key, size_t hash) const {
    for (size_t i = hash;; ++i) {
      i &= slots_.size() - 1;
      const Slot& slot = slots_[i];
      if (slot.offset == 0) return i;
      if (slot.tag == Tag(hash) && keys_.compare(slot.offset, key.size(), key) == 0) return i;
    }
  }

  std::vector<Slot> slots_;
  std::string keys_ = " ";
};

std::unexpected<Error> TooMany(std::string_view path) {
  return Fail(ErrorKind::kLimitExceeded, "{}: the deletes take more than {} of memory", path,
              FormatBytes(kMaxMetadataBytes));
}

/// The fields `needed` must be in the file: a missing one would delete the wrong rows.
Result<void> ForEachBatch(const TableFile& file, const Schema& wanted, std::span<const int> needed,
                          const std::function<Result<void>(const arrow::RecordBatch&)>& visit) {
  const Projection projection = ESKER_TRY(Projection::Make(file, wanted));
  for (const int id : needed) {
    if (projection.Stored(id) != nullptr) continue;
    return Fail(ErrorKind::kCorrupt, "the delete file {} lacks the column '{}'", file.path,
                ColumnName(wanted, id));
  }
  StoredColumns stored(file.parquet->schema().fields.size());
  for (int group = 0; group < file.parquet->row_groups(); ++group) {
    const BatchStream next = ESKER_TRY(file.parquet->Read(group, projection.columns()));
    while (const BatchPtr batch = ESKER_TRY(next())) {
      for (int i = 0; i < batch->num_columns(); ++i) {
        stored[projection.columns()[i]] = batch->column(i);
      }
      ESKER_TRY(visit(*ESKER_TRY(projection.Apply(stored, batch->num_rows()))));
    }
  }
  return {};
}

}  // namespace

struct LoadedDeletes {
  /// By the data file's recorded path; a vector's is under the empty one.
  std::map<std::string, Positions> positions;
  KeySet keys;
  int64_t bytes = 0;
};

namespace {

Result<void> ReadPositions(TableFile file, LoadedDeletes& loaded) {
  // Not every writer gives these two their ids, but all give them their names.
  file.match = ColumnMatch::kByName;
  const Schema schema{
      {{.id = kDeletedPathId, .name = "file_path", .type = {TypeId::kString}, .nullable = false},
       {.id = kDeletedPositionId, .name = "pos", .type = {TypeId::kLong}, .nullable = false}}};
  const auto add = [&](const arrow::RecordBatch& batch) -> Result<void> {
    const auto paths = batch.column(0);
    const auto* rows = batch.column_data(1)->GetValues<int64_t>(1);
    auto current = loaded.positions.end();
    for (int64_t i = 0; i < batch.num_rows(); ++i) {
      const auto path = std::get<std::string>(ValueAt(*paths, i));
      if (i == 0 || current->first != path) current = loaded.positions.try_emplace(path).first;
      current->second.Add(rows[i]);
    }
    return {};
  };
  return ForEachBatch(file, schema, std::array{kDeletedPathId, kDeletedPositionId}, add);
}

Result<void> ReadKeys(const TableFile& file, const DeleteFile& deletes, LoadedDeletes& loaded) {
  if (deletes.equality_ids.empty()) {
    return Fail(ErrorKind::kCorrupt, "the delete file {} names no columns to compare", file.path);
  }
  if (deletes.rows > kMaxMetadataBytes / 16) return TooMany(file.path);
  loaded.keys = KeySet(deletes.rows);
  return ForEachBatch(file, deletes.equality_schema, deletes.equality_ids,
                      [&](const arrow::RecordBatch& batch) -> Result<void> {
                        RowKeys keys = ESKER_TRY(RowKeys::Make(batch, deletes));
                        for (int64_t row = 0; row < batch.num_rows(); ++row) {
                          loaded.keys.Add(keys.At(row));
                          if (loaded.keys.bytes() > kMaxMetadataBytes) return TooMany(file.path);
                        }
                        return {};
                      });
}

Result<std::shared_ptr<const LoadedDeletes>> ReadDeletes(const std::shared_ptr<Store>& store,
                                                         const TableInfo& table,
                                                         const DeleteFile& deletes) {
  auto loaded = std::make_shared<LoadedDeletes>();
  if (deletes.kind == DeleteKind::kVector) {
    loaded->positions.emplace("", ESKER_TRY(Positions::ReadVector(*store, deletes)));
  } else {
    const TableFile file =
        ESKER_TRY(OpenTableFile(store, table, deletes.path, deletes.bytes, deletes.rows));
    ESKER_TRY(deletes.kind == DeleteKind::kEquality ? ReadKeys(file, deletes, *loaded)
                                                    : ReadPositions(file, *loaded));
  }
  loaded->bytes = loaded->keys.bytes();
  for (const auto& [path, rows] : loaded->positions) loaded->bytes += path.size() + rows.bytes();
  return loaded;
}

}  // namespace

std::vector<int> FileDeletes::Columns() const {
  std::vector<int> columns;
  for (const Comparison& comparison : comparisons_) {
    std::ranges::copy(comparison.projection.columns(), std::back_inserter(columns));
  }
  return columns;
}

Result<void> FileDeletes::Apply(int64_t first, const StoredColumns& stored, RowMask& mask) const {
  for (const Positions* positions : positions_) positions->Clear(first, mask);
  for (const Comparison& comparison : comparisons_) {
    const BatchPtr batch = ESKER_TRY(comparison.projection.Apply(stored, std::ssize(mask)));
    RowKeys keys = ESKER_TRY(RowKeys::Make(*batch, *comparison.example));
    for (int64_t row = 0; row < std::ssize(mask); ++row) {
      if (mask[row] == 0) continue;
      const std::string_view key = keys.At(row);
      const size_t hash = KeySet::Hash(key);
      const auto deletes = [&](const LoadedDeletes* file) {
        return file->keys.Contains(key, hash);
      };
      if (std::ranges::any_of(comparison.files, deletes)) mask[row] = 0;
    }
  }
  return {};
}

Result<std::shared_ptr<const FileDeletes>> DeleteCache::For(const DataFile& file,
                                                            const TableFile& opened, int64_t rows) {
  auto all = std::make_shared<FileDeletes>();
  int64_t bytes = 0;
  for (const auto& deletes : file.deletes) {
    // An inline vector has no name of its own.
    const auto loaded =
        ESKER_TRY(deletes->path.empty() ? At(file.path, ReadDeletes(store_, table_, *deletes))
                                        : Load(*deletes));
    all->loaded_.push_back(loaded);
    bytes += loaded->bytes;
    if (bytes > kMaxMetadataBytes) return TooMany(file.path);
    if (deletes->kind == DeleteKind::kEquality) {
      auto comparison = std::ranges::find_if(all->comparisons_, [&](const auto& known) {
        return known.example->equality_ids == deletes->equality_ids &&
               known.example->equality_schema == deletes->equality_schema;
      });
      if (comparison == all->comparisons_.end()) {
        Projection projection = ESKER_TRY(Projection::Make(opened, deletes->equality_schema));
        comparison = all->comparisons_.insert(comparison, {deletes, std::move(projection)});
      }
      comparison->files.push_back(loaded.get());
      continue;
    }
    const bool is_vector = deletes->kind == DeleteKind::kVector;
    const auto positions = loaded->positions.find(is_vector ? "" : file.recorded_path);
    if (positions == loaded->positions.end()) continue;
    if (is_vector && !positions->second.FitsIn(rows)) {
      return Fail(ErrorKind::kCorrupt, "the deletion vector of {} reaches past its {} rows",
                  file.path, rows);
    }
    all->positions_.push_back(&positions->second);
  }
  const std::scoped_lock lock(mutex_);
  last_ = all;
  return all;
}

Result<std::shared_ptr<const LoadedDeletes>> DeleteCache::Load(const DeleteFile& file) {
  Slot& slot = [&]() -> Slot& {
    const std::scoped_lock lock(mutex_);
    return slots_[{file.path, file.offset}];
  }();
  const std::scoped_lock loading(slot.loading);
  std::shared_ptr<const LoadedDeletes> loaded = slot.loaded.lock();
  if (loaded == nullptr) {
    loaded = ESKER_TRY(ReadDeletes(store_, table_, file));
    slot.loaded = loaded;
  }
  Keep(slot, loaded);
  return loaded;
}

void DeleteCache::Keep(Slot& slot, const std::shared_ptr<const LoadedDeletes>& loaded) {
  const std::scoped_lock lock(mutex_);
  if (slot.kept) {
    kept_.splice(kept_.end(), kept_, *slot.kept);
    return;
  }
  slot.kept = kept_.emplace(kept_.end(), &slot, loaded);
  kept_bytes_ += loaded->bytes;
  while (kept_bytes_ > kKeptBytes) {
    kept_bytes_ -= kept_.front().second->bytes;
    kept_.front().first->kept.reset();
    kept_.pop_front();
  }
}

}  // namespace esker
