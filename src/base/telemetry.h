#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace esker {

using Attributes = std::map<std::string, std::string>;

/// Where metrics and spans go. Safe to share between threads.
class TelemetrySink {
 public:
  class OpenSpan {
   public:
    virtual ~OpenSpan() = default;
    virtual void Set(std::string_view key, std::string_view value) = 0;
    virtual void Fail(const Error& error) = 0;
  };

  virtual ~TelemetrySink() = default;
  virtual void Count(std::string_view metric, double amount, const Attributes& labels) = 0;
  virtual void Gauge(std::string_view metric, double value, const Attributes& labels) = 0;

  /// A child of the span that is open on this thread; null if nobody traces.
  virtual std::unique_ptr<OpenSpan> StartSpan(std::string_view name) = 0;
};

/// Sets the process's sink, or none. Until then everything below does nothing.
void SetTelemetrySink(std::shared_ptr<TelemetrySink> sink);

/// Metric names come without the prefix `esker_`.
void CountMetric(std::string_view metric, double amount, const Attributes& labels = {});
void SetGauge(std::string_view metric, double value, const Attributes& labels = {});

/// A traced piece of work, which ends with its scope.
class Span {
 public:
  explicit Span(std::string_view name);

  void Set(std::string_view key, std::string_view value);

  /// Records a failure, and passes the result on.
  template <typename T>
  Result<T> Finish(Result<T> result) {
    if (open_ && !result) open_->Fail(result.error());
    return result;
  }

 private:
  std::shared_ptr<TelemetrySink> sink_;
  std::unique_ptr<TelemetrySink::OpenSpan> open_;
};

}  // namespace esker
