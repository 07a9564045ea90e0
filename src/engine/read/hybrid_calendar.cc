#include "engine/read/hybrid_calendar.h"

#include <arrow/api.h>
#include <parquet/file_reader.h>

#include <algorithm>

#include "base/clock.h"
#include "engine/read/parquet_file.h"
#include "store/arrow_file.h"
#include "store/arrow_result.h"

namespace esker {
namespace {

// From 1582-10-15 the calendars agree on dates, and from 1900 on the offsets of time zones too.
constexpr int64_t kFirstCommonDay = -141'427;
constexpr int64_t kFirstCommonInstant = -25'567 * kMicrosPerDay;

bool IsConverted(TypeId type) { return type == TypeId::kDate || type == TypeId::kTimestampTz; }

bool HasConverted(const Field& field) {
  return IsConverted(field.type.id) || std::ranges::any_of(field.children, HasConverted);
}

bool MayHoldEarlyValue(const Field& field, const DataFile& file) {
  if (field.type.id == TypeId::kStruct) {
    return std::ranges::any_of(field.children,
                               [&](const Field& child) { return MayHoldEarlyValue(child, file); });
  }
  if (!IsConverted(field.type.id)) return HasConverted(field);
  const ColumnStats* stats = file.StatsFor(field.id);
  if (stats == nullptr || IsNull(stats->lower)) return false;
  return std::get<int64_t>(stats->lower) <
         (field.type.id == TypeId::kDate ? kFirstCommonDay : kFirstCommonInstant);
}

template <typename T>
bool HasValueBelow(const arrow::ArrayData& data, int64_t limit) {
  for (int64_t row = 0; row < data.length; ++row) {
    if (data.GetValues<T>(1)[row] < limit && data.IsValid(row)) return true;
  }
  return false;
}

bool HoldsEarlyValue(const arrow::ArrayData& data) {
  if (data.type->id() == arrow::Type::DATE32) return HasValueBelow<int32_t>(data, kFirstCommonDay);
  if (data.type->id() == arrow::Type::TIMESTAMP) {
    const auto& type = static_cast<const arrow::TimestampType&>(*data.type);
    return !type.timezone().empty() && HasValueBelow<int64_t>(data, kFirstCommonInstant);
  }
  return std::ranges::any_of(data.child_data,
                             [](const auto& child) { return HoldsEarlyValue(*child); });
}

Result<bool> IsMarked(Store& store, const DataFile& file) {
  return CatchingParquet(ErrorKind::kCorrupt, file.path, [&]() -> Result<bool> {
    const auto bytes = AsArrowFile(ESKER_TRY(store.Open(file.path, file.bytes)));
    const auto pairs = parquet::ReadMetaData(bytes)->key_value_metadata();
    if (pairs == nullptr) return false;
    const std::string spark = pairs->Get("org.apache.spark.version").ValueOr("");
    return pairs->Contains("org.apache.spark.legacyDateTime") ||
           pairs->Contains("org.apache.spark.legacyINT96") || spark.starts_with("2.") ||
           spark.starts_with("3.0.");
  });
}

Result<void> CheckValues(const ParquetFile& parquet, const std::string& path) {
  const std::vector<Field>& fields = parquet.schema().fields;
  for (int column = 0; column < std::ssize(fields); ++column) {
    for (int group = 0; group < parquet.row_groups() && HasConverted(fields[column]); ++group) {
      const BatchStream next = ESKER_TRY(parquet.Read(group, std::span(&column, 1)));
      while (const BatchPtr batch = ESKER_TRY(next())) {
        if (!HoldsEarlyValue(*batch->column_data(0))) continue;
        return Fail(ErrorKind::kUnsupported,
                    "{}: column '{}' holds a date before 1582 or a time before 1900 in Spark's "
                    "legacy calendar, which Spark would read differently from a copy; rewrite the "
                    "file in Spark with datetimeRebaseModeInWrite and int96RebaseModeInWrite set "
                    "to CORRECTED",
                    path, fields[column].name);
      }
    }
  }
  return {};
}

}  // namespace

Result<void> CheckNoHybridCalendar(const std::shared_ptr<Store>& store,
                                   std::span<const DataFile> inputs, const Schema& schema,
                                   std::span<const DataFile> copies) {
  const auto is_suspect = [&](const DataFile& copy) {
    return std::ranges::any_of(schema.fields,
                               [&](const Field& field) { return MayHoldEarlyValue(field, copy); });
  };
  if (std::ranges::none_of(copies, is_suspect)) return {};
  for (const DataFile& file : inputs) {
    if (!ESKER_TRY(IsMarked(*store, file))) continue;
    const auto parquet = ESKER_TRY(ParquetFile::Open(store, file.path, file.bytes, {}));
    ESKER_TRY(CheckValues(*parquet, file.path));
  }
  return {};
}

}  // namespace esker
