#pragma once

#include <string>

#include "base/result.h"
#include "ops/context.h"
#include "plan/plan.h"

namespace esker {

/// What an error calls the plan at `path`.
std::string PlanName(const std::string& path);

/// The text of a plan in a file, a pipe or a bucket, or on standard input for "-". A `path` that
/// starts with a brace or holds a line break is that text itself.
Result<std::string> ReadPlanText(Context& context, const std::string& path);

/// Parses it. The plan may be partial. Errors name the file.
Result<StoragePlan> ReadPlanFile(Context& context, const std::string& path);

}  // namespace esker
