#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"
#include "ops/profile.h"
#include "ops/table_layout.h"

namespace esker {

struct SuggestOptions {
  LayoutRequest layout;  ///< Whatever it says is kept.
  InputHints hints;
};

struct Suggestion {
  Profile profile;
  StoragePlan plan;
  /// By the plan's key: "partition", "field", "granularity", "window", "index", "lookup".
  std::map<std::string, std::string> reasons;
};

/// Profiles `inputs` (files, folders or one table), and proposes a plan for rows like them.
Result<Suggestion> Suggest(Context& context, const std::vector<std::string>& inputs,
                           const SuggestOptions& options);

/// The same for an Arrow stream.
Result<Suggestion> Suggest(Context& context, std::shared_ptr<arrow::RecordBatchReader> rows,
                           const SuggestOptions& options);

/// The plan, with each reason as a comment above its key.
std::string ToYaml(const Suggestion& suggestion);
Json ToJson(const Suggestion& suggestion);

}  // namespace esker
