#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "input/input.h"
#include "ops/context.h"
#include "plan/plan.h"
#include "sql/script.h"

namespace esker {

/// `plan` with the columns of the input at `location`, in their order; those that it declares win.
Result<StoragePlan> WithColumnsFrom(Context& context, StoragePlan plan, const std::string& location,
                                    const InputHints& hints);

/// The context's time, as scripts take it.
SqlTime SqlTimeOf(const Context& context);

/// Passes on the script's notes and warnings; the latter fail under `strict`.
Result<void> ReportWarnings(Context& context, const SqlScript& script);

/// RenderSql, at the context's time and with its warnings reported.
Result<SqlScript> RenderDdl(Context& context, const StoragePlan& plan, const std::string& dialect);

}  // namespace esker
