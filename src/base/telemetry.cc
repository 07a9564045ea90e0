#include "base/telemetry.h"

#include <atomic>
#include <utility>

namespace esker {
namespace {

std::atomic<std::shared_ptr<MetricSink>> metric_sink;
std::atomic<std::shared_ptr<TraceSink>> trace_sink;
thread_local const Span* current_span = nullptr;

}  // namespace

void SetMetricSink(std::shared_ptr<MetricSink> sink) { metric_sink = std::move(sink); }

void SetTraceSink(std::shared_ptr<TraceSink> sink) { trace_sink = std::move(sink); }

void CountMetric(std::string_view metric, double amount, const Attributes& labels) {
  if (const auto sink = metric_sink.load()) sink->Count(metric, amount, labels);
}

void SetGauge(std::string_view metric, double value, const Attributes& labels) {
  if (const auto sink = metric_sink.load()) sink->Gauge(metric, value, labels);
}

void ForgetMetrics(const Attributes& labels) {
  if (const auto sink = metric_sink.load()) sink->Forget(labels);
}

Span::Span(std::string_view name)
    : parent_(std::exchange(current_span, this)), sink_(trace_sink.load()) {
  if (!sink_) return;
  const bool is_child = parent_ != nullptr && parent_->sink_ == sink_;
  open_ = sink_->StartSpan(name, is_child ? parent_->open_.get() : nullptr);
}

Span::~Span() { current_span = parent_; }

const Span* Span::Current() { return current_span; }

void Span::Set(std::string_view key, std::string_view value) {
  if (!open_) return;
  open_->Set(key, value);
  attributes_[std::string(key)] = value;
}

void Span::Inherit(const std::string& key) {
  if (parent_ != nullptr && parent_->attributes_.contains(key)) {
    Set(key, parent_->attributes_.at(key));
  }
}

WithinSpan::WithinSpan(const Span* span) : before_(std::exchange(current_span, span)) {}

WithinSpan::~WithinSpan() { current_span = before_; }

}  // namespace esker
