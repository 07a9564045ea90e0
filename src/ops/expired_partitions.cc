#include "ops/expired_partitions.h"

#include <algorithm>
#include <map>

#include "ops/partitioning.h"

namespace esker {
namespace {

/// The first value of a date or time column on a local day.
int64_t StartOfDay(TypeId type, int64_t day, const TimeZone& zone) {
  if (type == TypeId::kDate) return day;
  const bool instant = type == TypeId::kTimestampTz || type == TypeId::kTimestampTzNs;
  const int64_t micros = (instant ? zone : TimeZone()).DayStartMicros(day);
  if (type < TypeId::kTimestampNs) return micros;
  return std::clamp(micros, INT64_MIN / 1000, INT64_MAX / 1000) * 1000;
}

/// In order: the partition's verdict is the greatest of its files'.
enum class Age : uint8_t { kEmpty, kExpired, kUnknown, kKept };

Age AgeOf(const DataFile& file, const PartitionSpec& spec, const Predicate& expired) {
  if (file.rows == 0) return Age::kEmpty;
  const Matches matches = MatchFile(expired, spec, file);
  if (matches != Matches::kMaybe) return matches == Matches::kAll ? Age::kExpired : Age::kKept;
  const ColumnStats* stats = file.StatsFor(expired.field_id);
  const bool known = stats != nullptr && stats->null_count && !IsNull(stats->upper);
  return known ? Age::kKept : Age::kUnknown;
}

}  // namespace

Result<std::optional<Retention>> RetentionOf(const TableInfo& table,
                                             const std::optional<StoragePlan>& plan,
                                             int64_t now_ms) {
  // By the plan's own field, whatever another engine has partitioned the table by since.
  const PartitionPlan* partition = plan ? TimePartition(*plan) : nullptr;
  if (partition == nullptr || !partition->retention) return std::nullopt;
  const auto time = FindColumn(table.shape.schema, *partition->field, ErrorKind::kInvalidPlan);
  if (!time || ((*time)->type.id != TypeId::kDate && !IsTimestamp((*time)->type.id))) {
    return Fail(ErrorKind::kInvalidPlan,
                "the retention of {} goes by '{}', which is no longer a date or time column of it; "
                "apply a plan that names one",
                table.name, *partition->field);
  }
  TimeZone zone = ESKER_TRY(ZoneOf(*partition));
  const int64_t day = *RetentionCutoffDay(*partition, zone.DayOfMillis(now_ms));
  return Retention{.action = partition->retention->action.value_or(RetentionAction::kDrop),
                   .cutoff_day = day,
                   .expired = {.op = Predicate::Op::kLess,
                               .field_id = (*time)->id,
                               .type = (*time)->type,
                               .values = {StartOfDay((*time)->type.id, day, zone)}}};
}

ExpiredPartitions FindExpired(const TableInfo& table, const std::optional<StoragePlan>& plan,
                              const Retention& retention, std::vector<DataFile> files) {
  std::map<int, std::map<PartitionValues, std::vector<DataFile>, PartitionLess>> by_spec;
  for (DataFile& file : files) by_spec[file.spec_id][file.partition].push_back(std::move(file));
  ExpiredPartitions found;
  std::vector<std::string> unknown;
  for (auto& [spec_id, partitions] : by_spec) {
    const PartitionSpec& spec = table.specs.at(spec_id);
    const std::optional<size_t> time = TimeFieldOf(spec, table, plan);
    for (auto& [values, held] : partitions) {
      if (time && IsNull(values[*time])) continue;
      Age age = Age::kEmpty;
      for (const DataFile& file : held) age = std::max(age, AgeOf(file, spec, retention.expired));
      if (age == Age::kExpired) std::ranges::move(held, std::back_inserter(found.files));
      if (age == Age::kUnknown) unknown.push_back(held[0].path);
    }
  }
  if (!unknown.empty()) {
    found.notes.push_back(std::format(
        "{} partitions were kept, such as that of {}, since the table has no statistics of '{}' "
        "for some of their files; `esker optimize --full` records them",
        unknown.size(), unknown[0], ColumnName(table.shape.schema, retention.expired.field_id)));
  }
  return found;
}

}  // namespace esker
