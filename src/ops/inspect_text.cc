#include "ops/inspect_text.h"

#include <algorithm>
#include <chrono>
#include <ranges>

namespace esker {
namespace {

constexpr size_t kShownSnapshots = 10;

std::string Grouped(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

std::string TimeText(int64_t millis) {
  return std::format("{:%FT%TZ}", std::chrono::sys_time(std::chrono::milliseconds(millis)));
}

/// A name from a table must not steer the terminal.
std::string Printable(std::string text) {
  std::ranges::replace_if(text, [](char c) { return (c >= 0 && c < ' ') || c == '\x7f'; }, '?');
  return text;
}

/// Columns from `first_number` to before `last_number` are set to the right.
std::string Align(const std::vector<TextRow>& rows, size_t first_number, size_t last_number) {
  std::vector<size_t> widths(rows[0].size());
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min<size_t>(row[i].size(), 80));
    }
  }
  std::string text = "\n";
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += i >= first_number && i < last_number
                  ? std::format("{:>{}}  ", row[i], widths[i])
                  : std::format("{:<{}}  ", Printable(row[i]), widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json ToJson(const PartitionHealth& partition) {
  const auto [smallest, largest] = std::ranges::minmax(partition.file_bytes);
  return {{"partition", partition.name},
          {"spec_id", partition.spec_id},
          {"files", partition.file_bytes.size()},
          {"bytes", partition.bytes},
          {"smallest_file_bytes", smallest},
          {"largest_file_bytes", largest},
          {"rows", OrNull(partition.rows)},
          {"runs", partition.runs},
          {"overlap", OrNull(partition.overlap)},
          {"deleted_share", partition.deleted_share},
          {"action", partition.action.empty() ? "skip" : partition.action},
          {"reason", partition.reason}};
}

}  // namespace

std::string Counted(int64_t count, std::string_view noun) {
  return std::format("{} {}{}", Grouped(count), noun, count == 1 ? "" : "s");
}

std::string Percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return std::format("{:.{}f}%", 100 * share, share > 0 && share < 0.1 ? 1 : 0);
}

std::string_view PartitionLabel(const PartitionHealth& partition) {
  return partition.name.empty() ? std::string_view("(unpartitioned)") : partition.name;
}

std::string DescribeFormat(const TableInfo& table) {
  return std::format("{} ({}), {}", table.format, table.format_version,
                     table.version ? std::format("version {}", *table.version) : "no snapshot");
}

std::string DescribeOptimize(const Inspection& inspection) {
  if (!inspection.optimize_refusal.empty()) return "cannot run: " + inspection.optimize_refusal;
  if (inspection.files_to_rewrite == 0) return "has nothing to do";
  return std::format("would rewrite {} ({}) in {}", Counted(inspection.files_to_rewrite, "file"),
                     FormatBytes(inspection.bytes_to_rewrite),
                     Counted(inspection.partitions_to_rewrite, "partition"));
}

std::vector<TextRow> PartitionRows(const Inspection& inspection) {
  std::vector<TextRow> rows = {
      {"Partition", "Files", "Size", "Rows", "Runs", "Overlap", "Deleted", "Optimize"}};
  for (const PartitionHealth& partition : inspection.partitions) {
    rows.push_back({std::string(PartitionLabel(partition)),
                    Grouped(std::ssize(partition.file_bytes)), FormatBytes(partition.bytes),
                    partition.rows.transform(Grouped).value_or("?"), Grouped(partition.runs),
                    partition.overlap.transform(Percent).value_or("-"),
                    Percent(partition.deleted_share),
                    partition.action.empty() ? "-" : partition.action + ": " + partition.reason});
  }
  return rows;
}

std::vector<TextRow> SnapshotRows(const Inspection& inspection) {
  std::vector<TextRow> rows = {{"Snapshot", "Time", "Operation"}};
  for (const VersionInfo& snapshot :
       inspection.snapshots | std::views::reverse | std::views::take(kShownSnapshots)) {
    rows.push_back(
        {std::to_string(snapshot.version), TimeText(snapshot.time_ms), snapshot.operation});
  }
  return rows;
}

std::vector<TextRow> LookupRows(const Inspection& inspection) {
  std::vector<TextRow> rows = {{"A lookup by", "Opens files with", "Reads row groups with"}};
  for (const LookupCost& cost : inspection.lookups) {
    rows.push_back({cost.column, Percent(cost.by_files) + " of the bytes",
                    Percent(cost.by_row_groups) + " of the bytes"});
  }
  return rows;
}

std::string ToText(const Inspection& inspection) {
  const TableInfo& table = inspection.table->info();
  const std::string rows = inspection.rows ? Counted(*inspection.rows, "row") + ", " : "";
  std::string text;
  for (const auto& [label, words] : std::initializer_list<std::pair<const char*, std::string>>{
           {"Table", table.name},
           {"Format", DescribeFormat(table)},
           {"Partitions", inspection.partition_spec},
           {"Sort order", inspection.sort_order},
           {"Stored", std::format("{}{} in {}, {}, {}", rows, FormatBytes(inspection.bytes),
                                  Counted(inspection.files, "file"),
                                  Counted(std::ssize(inspection.partitions), "partition"),
                                  Counted(std::ssize(inspection.snapshots), "snapshot"))},
           {"Optimize", DescribeOptimize(inspection)}}) {
    text += std::format("{:<12}{}\n", label, Printable(words));
  }
  if (!inspection.lookups.empty()) text += Align(LookupRows(inspection), 1, 3);
  if (!inspection.snapshots.empty()) text += Align(SnapshotRows(inspection), 0, 0);
  if (!inspection.partitions.empty()) text += Align(PartitionRows(inspection), 1, 7);
  return text;
}

Json ToJson(const Inspection& inspection) {
  const TableInfo& table = inspection.table->info();
  Json json = {{"table", table.name},
               {"format", table.format},
               {"format_version", table.format_version},
               {"version", OrNull(table.version)},
               {"partition_spec", inspection.partition_spec},
               {"sort_order", inspection.sort_order},
               {"rows", OrNull(inspection.rows)},
               {"files", inspection.files},
               {"bytes", inspection.bytes},
               {"optimize",
                {{"partitions", inspection.partitions_to_rewrite},
                 {"files", inspection.files_to_rewrite},
                 {"bytes", inspection.bytes_to_rewrite}}}};
  if (!inspection.optimize_refusal.empty())
    json["optimize"]["refusal"] = inspection.optimize_refusal;
  for (const char* list : {"columns", "lookups", "snapshots", "partitions"})
    json[list] = Json::array();
  for (const Field& field : table.shape.schema.fields) {
    json["columns"].push_back(
        {{"name", field.name}, {"type", TypeName(field.type)}, {"nullable", field.nullable}});
  }
  for (const LookupCost& cost : inspection.lookups) {
    json["lookups"].push_back({{"column", cost.column},
                               {"file_share", cost.by_files},
                               {"row_group_share", cost.by_row_groups}});
  }
  for (const VersionInfo& snapshot : inspection.snapshots) {
    json["snapshots"].push_back({{"version", snapshot.version},
                                 {"time", TimeText(snapshot.time_ms)},
                                 {"operation", snapshot.operation}});
  }
  for (const PartitionHealth& partition : inspection.partitions) {
    json["partitions"].push_back(ToJson(partition));
  }
  return json;
}

}  // namespace esker
