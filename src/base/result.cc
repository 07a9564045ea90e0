#include "base/result.h"

#include <array>

namespace esker {

std::string_view ErrorKindName(ErrorKind kind) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"usage", "invalid_plan", "invalid_input", "schema_mismatch", "partition_spec_drift",
       "batch_mismatch", "not_found", "unsupported", "conflict", "commit_unknown", "unavailable",
       "denied", "corrupt", "limit_exceeded"});
  static_assert(kNames.size() == std::to_underlying(ErrorKind::kLimitExceeded) + 1);
  return kNames.at(std::to_underlying(kind));
}

std::unexpected<Error> FailWith(ErrorKind kind, std::string_view format, std::format_args args) {
  return std::unexpected(Error{kind, std::vformat(format, args)});
}

}  // namespace esker
