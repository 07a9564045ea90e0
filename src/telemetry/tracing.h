#pragma once

#include <functional>
#include <string>

namespace esker {

/// Sends the process's spans over OTLP while any of these lives, if the standard OTEL_ variables
/// name an endpoint. The last to go waits a few seconds at most for the spans that are left.
class Tracing {
 public:
  using Warn = std::function<void(const std::string& message)>;

  /// Tracing never fails an operation: `warn` hears of trouble, from any thread.
  explicit Tracing(Warn warn);
  ~Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;

 private:
  Warn warn_;
  bool sends_ = false;
};

}  // namespace esker
