#include "ops/inspect_keys.h"

#include <arrow/api.h>

#include <cmath>
#include <numbers>

#include "engine/read/projection.h"
#include "engine/read/table_reader.h"
#include "table/arrow_schema.h"

namespace esker {
namespace {

constexpr size_t kSpreadFiles = 400;  ///< Footers read from all over the table, for the estimate.
constexpr size_t kLatestFiles = 200;  ///< And from its end, so that those partitions show whole.
constexpr int kSampledGroups = 32;
constexpr int kValuesPerGroup = 32;
constexpr size_t kProbes = 64;

bool Below(const Value& a, const Value& b) { return CompareValues(a, b) < 0; }

/// The `n`th of a sequence that fills 0 to 1 evenly, and keeps step with no regular layout.
double Scattered(size_t n) { return std::fmod((n + 0.5) * std::numbers::phi, 1.0); }

struct SampledFile {
  size_t index = 0;
  bool spread = false;
  std::vector<Split> groups;
};

std::vector<SampledFile> PickFiles(size_t count) {
  std::map<size_t, bool> picked;
  for (size_t n = 0; n < std::min(count, kSpreadFiles); ++n) {
    picked[count <= kSpreadFiles ? n : static_cast<size_t>(Scattered(n) * count)] = true;
  }
  for (size_t n = count - std::min(count, kLatestFiles); n < count; ++n) picked.emplace(n, false);
  std::vector<SampledFile> files;
  files.reserve(picked.size());
  for (const auto& [index, spread] : picked) files.push_back({index, spread});
  return files;
}

/// Row groups drawn in proportion to their rows, with how often each was.
std::vector<std::pair<const Split*, int>> PickGroups(const std::vector<SampledFile>& files) {
  std::vector<const Split*> groups;
  std::vector<int64_t> ends;
  for (const SampledFile& file : files) {
    if (!file.spread) continue;
    for (const Split& group : file.groups) {
      groups.push_back(&group);
      ends.push_back((ends.empty() ? 0 : ends.back()) + *group.rows);
    }
  }
  std::map<size_t, int> draws;
  for (int n = 0; n < kSampledGroups && !ends.empty(); ++n) {
    const auto row = static_cast<int64_t>(Scattered(n) * ends.back());
    ++draws[std::ranges::upper_bound(ends, row) - ends.begin()];
  }
  std::vector<std::pair<const Split*, int>> picked;
  picked.reserve(draws.size());
  for (const auto& [group, times] : draws) picked.emplace_back(groups[group], times);
  return picked;
}

/// For each of `ids`, the values that are not null at `count` evenly spaced rows.
Result<std::vector<std::vector<Value>>> SampleGroup(const Split& group, int count,
                                                    const Schema& schema,
                                                    std::span<const int> ids) {
  std::vector<std::vector<Value>> values(ids.size());
  const BatchStream next = ESKER_TRY(group.open());
  int64_t first = 0;
  while (const BatchPtr batch = ESKER_TRY(next())) {
    for (size_t key = 0; key < ids.size(); ++key) {
      const auto column = ESKER_TRY(ColumnById(*batch, schema, ids[key]));
      for (int n = 0; n < count; ++n) {
        const int64_t row = static_cast<int64_t>((n + 0.5) / count * *group.rows) - first;
        if (row < 0 || row >= batch->num_rows() || column->IsNull(row)) continue;
        values[key].push_back(ValueAt(*column, row));
      }
    }
    first += batch->num_rows();
  }
  return values;
}

/// For each of `ids`, sorted values that are spread as the table's are.
Result<std::vector<std::vector<Value>>> SampleValues(ThreadPool& pool,
                                                     const std::vector<SampledFile>& files,
                                                     const Schema& schema,
                                                     std::span<const int> ids) {
  const auto groups = PickGroups(files);
  std::vector<std::vector<Value>> all(ids.size());
  std::mutex mutex;
  ESKER_TRY(pool.ForEach(groups.size(), [&](size_t i) -> Result<void> {
    const auto [group, times] = groups[i];
    auto some = ESKER_TRY(SampleGroup(*group, times * kValuesPerGroup, schema, ids));
    const std::scoped_lock lock(mutex);
    for (size_t key = 0; key < ids.size(); ++key) {
      std::ranges::move(some[key], std::back_inserter(all[key]));
    }
    return {};
  }));
  for (std::vector<Value>& values : all) std::ranges::sort(values, Below);
  return all;
}

LookupCost CostOfLookups(const TableInfo& table, std::span<const DataFile> files,
                         const std::vector<SampledFile>& sample, int id,
                         const std::vector<Value>& values) {
  double all_bytes = 0;
  double file_bytes = 0;
  double groups_in_files = 0;
  double groups_read = 0;
  const size_t probes = std::min(values.size(), kProbes);
  for (size_t n = 0; n < probes; ++n) {
    const Predicate lookup{.op = Predicate::Op::kIn,
                           .field_id = id,
                           .type = FindField(table.shape.schema, id)->type,
                           .values = {values[((2 * n) + 1) * values.size() / (2 * probes)]}};
    const auto opens = [&](const DataFile& file) {
      return MatchFile(lookup, table.specs.at(file.spec_id), file) != Matches::kNone;
    };
    for (const DataFile& file : files) {
      all_bytes += file.bytes;
      if (opens(file)) file_bytes += file.bytes;
    }
    for (const SampledFile& file : sample) {
      if (!file.spread || !opens(files[file.index])) continue;
      for (const Split& group : file.groups) {
        groups_in_files += group.stored_bytes;
        if (MatchStats(lookup, group.stats, group.rows) != Matches::kNone) {
          groups_read += group.stored_bytes;
        }
      }
    }
  }
  LookupCost cost{.column = ColumnName(table.shape.schema, id)};
  if (all_bytes > 0) cost.by_files = file_bytes / all_bytes;
  cost.by_row_groups = cost.by_files * (groups_in_files > 0 ? groups_read / groups_in_files : 1);
  return cost;
}

std::vector<KeyRange> RangesOf(const DataFile& file, const std::vector<Split>& groups, int id,
                               const std::vector<Value>& values) {
  std::vector<KeyRange> ranges;
  if (values.empty()) return ranges;
  const auto share = [&](auto place) {
    return static_cast<float>(place - values.begin()) / static_cast<float>(values.size());
  };
  for (const Split& group : groups) {
    const auto own = std::ranges::find(group.stats, id, &ColumnStats::field_id);
    const ColumnStats* stats = own != group.stats.end() ? &*own : file.StatsFor(id);
    if (stats != nullptr && stats->null_count == group.rows) continue;
    KeyRange& range = ranges.emplace_back();
    if (stats == nullptr || IsNull(stats->lower) || IsNull(stats->upper)) continue;
    range.from = share(std::ranges::lower_bound(values, stats->lower, Below));
    range.to = share(std::ranges::upper_bound(values, stats->upper, Below));
  }
  return ranges;
}

/// Whether every key of `a` is at or below every key of `b`.
bool Precedes(const DataFile& a, const DataFile& b, int id) {
  const ColumnStats* first = a.StatsFor(id);
  const ColumnStats* second = b.StatsFor(id);
  return first != nullptr && second != nullptr && !IsNull(first->upper) && !IsNull(second->lower) &&
         !Below(second->lower, first->upper);
}

}  // namespace

Result<KeyProfile> ProfileKeys(Context& context, const Table& table,
                               std::span<const DataFile> files, std::span<const int> ids) {
  KeyProfile profile{.ranges = std::vector<std::vector<KeyRange>>(files.size())};
  if (ids.empty() || files.empty()) return profile;
  const Schema schema = ColumnsHolding(table.info().shape.schema, ids);
  const auto reader = TableReader::Make(table.env().store, table.info(), {.schema = schema});
  std::vector<SampledFile> sample = PickFiles(files.size());
  ESKER_TRY(context.pool().ForEach(sample.size(), [&](size_t i) -> Result<void> {
    ESKER_TRY(context.CheckStop());
    DataFile stored = files[sample[i].index];
    stored.deletes.clear();  // A deleted row takes up room like any other.
    sample[i].groups = ESKER_TRY(reader->SplitFile(stored));
    return {};
  }));
  const auto values = ESKER_TRY(SampleValues(context.pool(), sample, schema, ids));
  for (size_t key = 0; key < ids.size(); ++key) {
    profile.lookups.push_back(CostOfLookups(table.info(), files, sample, ids[key], values[key]));
  }
  for (const SampledFile& file : sample) {
    profile.ranges[file.index] = RangesOf(files[file.index], file.groups, ids[0], values[0]);
  }
  return profile;
}

double OverlapShare(std::span<const DataFile> files, std::span<const int> ids) {
  const auto lower = [&](size_t file) -> const Value& {
    static const Value kUnknown;
    const ColumnStats* stats = files[file].StatsFor(ids[0]);
    return stats != nullptr ? stats->lower : kUnknown;
  };
  std::vector<size_t> order;
  for (size_t i = 0; i < files.size(); ++i) {
    const ColumnStats* stats = files[i].StatsFor(ids[0]);
    const bool keyless = stats != nullptr && files[i].rows && stats->null_count == files[i].rows;
    if (!keyless) order.push_back(i);
  }
  std::ranges::sort(order, Below, lower);

  const auto meet = [&](size_t a, size_t b) {
    return std::ranges::none_of(ids, [&](int id) {
      return Precedes(files[a], files[b], id) || Precedes(files[b], files[a], id);
    });
  };
  // A sweep along the first key. Once a file is known to overlap, it only serves as a witness.
  std::vector<size_t> alone;
  std::vector<size_t> witnesses;
  for (const size_t file : order) {
    const auto passed = [&](size_t earlier) {
      return Precedes(files[earlier], files[file], ids[0]);
    };
    const auto met = [&](size_t earlier) { return meet(earlier, file); };
    std::erase_if(alone, passed);
    const auto found = std::ranges::partition(alone, std::not_fn(met));
    const bool overlaps = !found.empty() || std::any_of(witnesses.rbegin(), witnesses.rend(), met);
    witnesses.insert(witnesses.end(), found.begin(), found.end());
    alone.erase(found.begin(), found.end());
    (overlaps ? witnesses : alone).push_back(file);
  }
  return static_cast<double>(witnesses.size()) / static_cast<double>(files.size());
}

}  // namespace esker
