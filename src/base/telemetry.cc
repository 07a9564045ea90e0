#include "base/telemetry.h"

#include <atomic>

namespace esker {
namespace {

std::atomic<std::shared_ptr<TelemetrySink>> current_sink;

}  // namespace

void SetTelemetrySink(std::shared_ptr<TelemetrySink> sink) { current_sink = std::move(sink); }

void CountMetric(std::string_view metric, double amount, const Attributes& labels) {
  if (const auto sink = current_sink.load()) sink->Count(metric, amount, labels);
}

void SetGauge(std::string_view metric, double value, const Attributes& labels) {
  if (const auto sink = current_sink.load()) sink->Gauge(metric, value, labels);
}

Span::Span(std::string_view name)
    : sink_(current_sink.load()), open_(sink_ ? sink_->StartSpan(name) : nullptr) {}

void Span::Set(std::string_view key, std::string_view value) {
  if (open_) open_->Set(key, value);
}

}  // namespace esker
