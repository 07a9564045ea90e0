#include "base/log.h"

#include <cstdio>
#include <cstdlib>
#include <print>

#include "base/text.h"

namespace esker {

void LogDebug(std::string_view message) {
  const char* level = std::getenv("ESKER_LOG");
  if (level != nullptr && EqualsIgnoringCase(level, "debug")) {
    std::println(stderr, "debug: {}", message);
  }
}

}  // namespace esker
