#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace esker {

using Attributes = std::map<std::string, std::string>;

/// Where metrics go. Safe to share between threads.
class MetricSink {
 public:
  virtual ~MetricSink() = default;
  virtual void Count(std::string_view metric, double amount, const Attributes& labels) = 0;
  virtual void Gauge(std::string_view metric, double value, const Attributes& labels) = 0;

  /// Drops every series that has these labels.
  virtual void Forget(const Attributes& labels) = 0;
};

/// Where spans go. Safe to share between threads.
class TraceSink {
 public:
  class OpenSpan {
   public:
    virtual ~OpenSpan() = default;
    virtual void Set(std::string_view key, std::string_view value) = 0;
    virtual void Fail(const Error& error) = 0;
  };

  virtual ~TraceSink() = default;

  /// `parent` is null, or came from this sink.
  virtual std::unique_ptr<OpenSpan> StartSpan(std::string_view name, const OpenSpan* parent) = 0;
};

/// Each sets the process's sink, or none. Until then everything below does nothing.
void SetMetricSink(std::shared_ptr<MetricSink> sink);
void SetTraceSink(std::shared_ptr<TraceSink> sink);

/// Metric names come without the prefix `esker_`.
void CountMetric(std::string_view metric, double amount, const Attributes& labels = {});
void SetGauge(std::string_view metric, double value, const Attributes& labels = {});
void ForgetMetrics(const Attributes& labels);

/// A traced piece of work, which ends with its scope. It is a child of this thread's current span.
class Span {
 public:
  explicit Span(std::string_view name);
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  /// The innermost one on this thread, or null.
  static const Span* Current();

  [[nodiscard]] bool recording() const { return open_ != nullptr; }
  void Set(std::string_view key, std::string_view value);

  /// Sets what the parent has for `key`, if anything.
  void Inherit(const std::string& key);

  /// Records a failure, and passes the result on.
  template <typename T>
  Result<T> Finish(Result<T> result) {
    if (open_ && !result) open_->Fail(result.error());
    return result;
  }

 private:
  const Span* parent_;
  std::shared_ptr<TraceSink> sink_;
  std::unique_ptr<TraceSink::OpenSpan> open_;
  Attributes attributes_;
};

/// Makes another thread's span, which outlives it and is not set meanwhile, the current one.
class WithinSpan {
 public:
  explicit WithinSpan(const Span* span);
  ~WithinSpan();
  WithinSpan(const WithinSpan&) = delete;
  WithinSpan& operator=(const WithinSpan&) = delete;

 private:
  const Span* before_;
};

}  // namespace esker
