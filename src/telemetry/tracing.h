#pragma once

#include <functional>
#include <memory>
#include <string>

namespace esker {

/// Sends the process's spans over OTLP for as long as it lives. One at a time. Destroying it waits
/// a few seconds at most for those that are left.
class Tracing {
 public:
  using Warn = std::function<void(const std::string& message)>;

  /// Null unless the standard OTEL_ variables name an endpoint. Tracing never fails an operation:
  /// `warn` hears of trouble, from any thread.
  static std::unique_ptr<Tracing> Start(const Warn& warn);
  virtual ~Tracing() = default;
};

}  // namespace esker
