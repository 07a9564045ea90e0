#include "ops/profile.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>

#include "base/limits.h"
#include "ops/scan_output.h"
#include "store/arrow_result.h"
#include "table/arrow_schema.h"

namespace esker {
namespace {

constexpr size_t kLongestKey = 80;
constexpr int64_t kSampleRows = 50'000;

/// HyperLogLog.
class DistinctCounter {
 public:
  void Add(std::string_view value) {
    const uint64_t hash = std::hash<std::string_view>()(value);
    uint8_t& rank = ranks_[hash % kBuckets];
    rank = std::max<uint8_t>(rank, std::countl_zero(hash | (kBuckets - 1)) + 1);
  }

  void Merge(const DistinctCounter& other) {
    std::ranges::transform(ranks_, other.ranks_, ranks_.begin(), std::ranges::max);
  }

  [[nodiscard]] int64_t Estimate() const {
    constexpr double kCount = kBuckets;
    double sum = 0;
    for (const uint8_t rank : ranks_) sum += std::ldexp(1.0, -rank);
    const double estimate = 0.7213 * kCount * kCount / sum;
    const auto empty = static_cast<double>(std::ranges::count(ranks_, 0));
    // While many buckets are empty, their number tells more.
    const bool sparse = empty > 0 && estimate <= 2.5 * kCount;
    return std::llround(sparse ? kCount * std::log(kCount / empty) : estimate);
  }

 private:
  static constexpr uint64_t kBuckets = 4096;
  std::array<uint8_t, kBuckets> ranks_{};
};

Result<std::shared_ptr<arrow::Array>> Decoded(std::shared_ptr<arrow::Array> column) {
  if (column->type_id() != arrow::Type::DICTIONARY) return column;
  const auto& encoded = static_cast<const arrow::DictionaryArray&>(*column);
  return FromArrow(arrow::compute::Take(*encoded.dictionary(), *encoded.indices()),
                   ErrorKind::kCorrupt, "a dictionary");
}

struct Tally {
  int field_id = 0;
  ColumnProfile column;
  DistinctCounter distinct;

  void Add(const arrow::Array& array, TimeZone& zone) {
    column.values += array.length() - array.null_count();
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsValid(row)) distinct.Add(BytesAt(array, row));
    }
    if (column.type.id == TypeId::kDate || IsTimestamp(column.type.id)) AddDays(array, zone);
  }

  void Merge(const Tally& other) {
    column.values += other.column.values;
    column.prose += other.column.prose;
    column.steps_back += other.column.steps_back;
    for (const auto& [day, rows] : other.column.rows_by_day) CountDay(day, rows);
    distinct.Merge(other.distinct);
  }

 private:
  std::string_view BytesAt(const arrow::Array& array, int64_t row) {
    if (column.type.id == TypeId::kBoolean) {
      return static_cast<const arrow::BooleanArray&>(array).Value(row) ? "1" : "0";
    }
    if (const int width = array.type()->byte_width(); width > 0) {
      return {array.data()->GetValues<char>(1, (array.offset() + row) * width),
              static_cast<size_t>(width)};
    }
    const std::string_view text = static_cast<const arrow::BinaryArray&>(array).GetView(row);
    const bool is_text = column.type.id == TypeId::kString;
    column.prose += text.size() > kLongestKey || (is_text && text.contains(' ')) ? 1 : 0;
    return text;
  }

  void AddDays(const arrow::Array& array, TimeZone& zone) {
    const TypeId type = column.type.id;
    const int64_t per_second = type >= TypeId::kTimestampNs ? 1'000'000'000 : 1'000'000;
    const bool is_instant = type == TypeId::kTimestampTz || type == TypeId::kTimestampTzNs;
    int64_t before = std::numeric_limits<int64_t>::min();
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsNull(row)) continue;
      const int64_t time = type == TypeId::kDate ? array.data()->GetValues<int32_t>(1)[row]
                                                 : array.data()->GetValues<int64_t>(1)[row];
      column.steps_back += std::exchange(before, time) > time ? 1 : 0;
      const int64_t seconds = type == TypeId::kDate ? time * 86'400 : FloorDiv(time, per_second);
      CountDay(is_instant ? zone.DayOfSeconds(seconds) : FloorDiv(seconds, 86'400), 1);
    }
  }

  /// Bounded, for a column whose times are noise.
  void CountDay(int64_t day, int64_t rows) {
    auto& days = column.rows_by_day;
    if (std::ssize(days) < kMaxPartitionsPerExport || days.contains(day)) days[day] += rows;
  }
};

void AddTallies(const Schema& schema, const std::vector<Field>& fields, std::vector<Tally>& all) {
  for (const Field& field : fields) {
    if (field.type.id == TypeId::kStruct) AddTallies(schema, field.children, all);
    if (!IsOrderable(field.type.id)) continue;
    all.push_back({field.id, {.name = ColumnName(schema, field.id), .type = field.type}});
  }
}

Result<double> BytesPerRow(const arrow::RecordBatchVector& sample, const Schema& schema) {
  const auto plain_schema = ToArrowSchema(schema);
  arrow::RecordBatchVector plain;
  int64_t rows = 0;
  for (const BatchPtr& batch : sample) {
    arrow::ArrayVector columns = batch->columns();
    for (auto& column : columns) column = ESKER_TRY(Decoded(column));
    plain.push_back(arrow::RecordBatch::Make(plain_schema, batch->num_rows(), std::move(columns)));
    rows += batch->num_rows();
  }
  if (rows == 0) return 0;
  const auto reader = *arrow::RecordBatchReader::Make(std::move(plain), plain_schema);
  size_t bytes = 0;
  ESKER_TRY(WriteBinaryRows(*reader, RowFormat::kParquet, [&](std::string_view some) {
    bytes += some.size();
    return Result<void>();
  }));
  return static_cast<double>(bytes) / static_cast<double>(rows);
}

Result<Profile> ProfileOnce(Context& context, Input& input, const TimeZone& zone) {
  const Schema& schema = input.schema();
  std::vector<Tally> empty;
  AddTallies(schema, schema.fields, empty);
  const std::vector<Split> splits = ESKER_TRY(input.Splits());

  std::mutex mutex;
  Profile profile;
  std::vector<Tally> totals = empty;
  arrow::RecordBatchVector sample(splits.size());
  size_t done = 0;
  // The sample is the start of a few splits, spread over the input.
  const size_t stride = (splits.size() / 4) + 1;
  ESKER_TRY(context.pool().ForEach(splits.size(), [&](size_t split) -> Result<void> {
    std::vector<Tally> tallies = empty;
    TimeZone own_zone = zone;
    int64_t rows = 0;
    const BatchStream next = ESKER_TRY(splits[split].open());
    while (const BatchPtr batch = ESKER_TRY(next())) {
      ESKER_TRY(context.CheckStop());
      if (split % stride == 0 && rows == 0) sample[split] = batch->Slice(0, kSampleRows);
      rows += batch->num_rows();
      for (Tally& tally : tallies) {
        const auto column = ESKER_TRY(ColumnById(*batch, schema, tally.field_id));
        tally.Add(*ESKER_TRY(Decoded(column)), own_zone);
      }
    }
    const std::scoped_lock lock(mutex);
    profile.rows += rows;
    for (size_t i = 0; i < totals.size(); ++i) totals[i].Merge(tallies[i]);
    if (context.on_progress) context.on_progress(static_cast<double>(++done) / splits.size());
    return {};
  }));

  std::erase(sample, nullptr);
  profile.bytes_per_row = ESKER_TRY(BytesPerRow(sample, schema));
  for (Tally& tally : totals) {
    tally.column.distinct = std::min(tally.distinct.Estimate(), tally.column.values);
    profile.columns.push_back(std::move(tally.column));
  }
  return profile;
}

}  // namespace

Result<Profile> ProfileInput(Context& context, Input& input, const TimeZone& zone) {
  while (true) {
    auto profile = ProfileOnce(context, input, zone);
    if (profile) return profile;
    ESKER_TRY(context.CheckStop());
    if (!ESKER_TRY(input.Reconsider())) return profile;
  }
}

}  // namespace esker
