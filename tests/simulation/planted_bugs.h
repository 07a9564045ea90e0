#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "store/store.h"
#include "table/table.h"

namespace esker::simulation {

/// Mistakes that a writer could make, put between the product and its store or table to show that
/// the simulation would catch them.
enum class Bug : uint8_t {
  kNone,
  kOverwritingCommit,
  kSkippedConflictCheck,
  kCleanUpAfterUnknownOutcome,
  kRetryWithoutLooking,
  kForgottenBatch,
  kVacuumOfYoungOrphans,
};

inline constexpr auto kBugNames = std::to_array<std::string_view>(
    {"", "an overwriting commit", "a skipped conflict check", "clean-up after an unknown outcome",
     "a retry that does not look for its own commit", "a forgotten batch id",
     "a vacuum that takes young orphans"});

std::shared_ptr<Store> Plant(Bug bug, std::shared_ptr<Store> store);
TablePtr Plant(Bug bug, TablePtr table);

}  // namespace esker::simulation
