#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "ops/table_layout.h"

namespace esker {

/// LAYOUT: --plan, or the flags that stand for one.
class LayoutArguments {
 public:
  void AddTo(Command& command);
  [[nodiscard]] Result<LayoutRequest> Parse(Context& context) const;

 private:
  std::optional<std::string> plan_file_;
  LayoutFlags flags_;
};

}  // namespace esker
