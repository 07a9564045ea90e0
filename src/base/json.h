#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace esker {

/// Keeps its keys in the order that they were added or read.
using Json = nlohmann::ordered_json;

/// One line for people and scripts. Bytes that are not UTF-8 become U+FFFD.
inline std::string ShowJson(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace esker
