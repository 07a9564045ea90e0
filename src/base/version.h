#pragma once

#include <string_view>

namespace esker {

std::string_view Version();

}  // namespace esker
