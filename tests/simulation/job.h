#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "rows.h"

namespace esker::simulation {

inline const std::string kTable = "s3://lake/events";
inline const std::string kArchive = "s3://lake/events_archive";

/// The plan's retention, in days.
inline constexpr int64_t kKeepDays = 1;

enum class JobKind : uint8_t { kAppend, kReplace, kOptimize, kRetain, kVacuum, kScan, kConfigure };

inline constexpr auto kJobNames = std::to_array<std::string_view>(
    {"append", "replace", "optimize", "retain", "vacuum", "scan", "configure"});

/// One run of one command, in a process of its own.
struct Job {
  int number = 0;
  JobKind kind = JobKind::kAppend;
  std::string table = kTable;
  int64_t started_ms = 0;

  RowIds rows;                 ///< Exported, or found by a scan.
  std::optional<int64_t> day;  ///< Replaced, or scanned alone.
  std::string batch_id;
  int64_t older_than_ms = 0;  ///< Of a vacuum.

  bool committed = false;
  bool said_unchanged = false;  ///< It has told its user that it committed nothing.
  bool crashed = false;
  bool met_fault = false;

  [[nodiscard]] bool exports() const { return kind <= JobKind::kReplace; }
  [[nodiscard]] std::string_view name() const { return kJobNames[static_cast<size_t>(kind)]; }
};

}  // namespace esker::simulation
