#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace esker {

/// How to reach a bucket. Whatever is empty comes from the standard AWS variables and files.
struct S3Settings {
  std::string endpoint;
  std::string region;
  std::optional<bool> path_style;  ///< Unset: with any endpoint but Amazon's own.
  std::string access_key;
  std::string secret_key;
  std::string session_token;

  bool operator==(const S3Settings&) const = default;
};

/// A source of settings that may differ by path and expire. Safe to share between threads.
class S3Access {
 public:
  virtual ~S3Access() = default;

  /// Asked before every request.
  [[nodiscard]] virtual Result<S3Settings> SettingsFor(std::string_view path) = 0;

  /// The server refused these keys. Returns whether there are now others to try.
  virtual bool Renew(std::string_view path, const S3Settings& refused) = 0;
};

}  // namespace esker
