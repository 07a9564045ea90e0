#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace esker {

/// A YAML or JSON value that knows its line. Aliases are expanded, and repeated keys are kept.
struct DocumentNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string text;                 ///< A scalar's; valid UTF-8.
  std::vector<DocumentNode> items;  ///< A list's items, or a map's keys and values in turn.
};

/// Fails with kInvalidPlan, naming the line, or with kLimitExceeded.
Result<DocumentNode> ParseDocument(std::string_view text);

}  // namespace esker
