#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace esker {

/// Serves the process's metrics to Prometheus for as long as it lives. One at a time.
class MetricsServer {
 public:
  /// `address` is HOST:PORT, or PORT or :PORT for loopback. Port 0 takes any that is free. Fails
  /// with kUsage or kUnavailable.
  static Result<std::unique_ptr<MetricsServer>> Start(std::string_view address);
  virtual ~MetricsServer() = default;

  [[nodiscard]] virtual std::string url() const = 0;
};

}  // namespace esker
