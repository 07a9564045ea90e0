#include "telemetry/tracing.h"

#include <opentelemetry/exporters/otlp/otlp_http_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_exporter_options.h>
#include <opentelemetry/sdk/common/global_log_handler.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>

#include <chrono>
#include <cstdlib>

#include "base/telemetry.h"
#include "base/text.h"
#include "base/version.h"

namespace esker {
namespace {

namespace otel = opentelemetry;
namespace logging = otel::sdk::common::internal_log;
template <typename T>
using Shared = otel::nostd::shared_ptr<T>;

/// A collector that does not answer must not hold up a short command for long.
constexpr std::chrono::seconds kLongestWait(2);

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

/// The setting for traces, or else the general one.
std::string_view OtlpSetting(std::string_view name) {
  const auto own = Variable(std::format("OTEL_EXPORTER_OTLP_TRACES_{}", name).c_str());
  return own.empty() ? Variable(std::format("OTEL_EXPORTER_OTLP_{}", name).c_str()) : own;
}

/// The library's own would print to standard output, and may quote headers.
class QuietLog final : public logging::LogHandler {
 public:
  explicit QuietLog(Tracing::Warn warn) : warn_(std::move(warn)) {}

  void Handle(logging::LogLevel level, const char* /*file*/, int /*line*/, const char* /*message*/,
              const otel::sdk::common::AttributeMap& /*attributes*/) noexcept override {
    if (level == logging::LogLevel::Error) warn_("spans could not be sent to the OTLP endpoint");
  }

 private:
  Tracing::Warn warn_;
};

class OtelSpan final : public TraceSink::OpenSpan {
 public:
  explicit OtelSpan(Shared<otel::trace::Span> span) : span_(std::move(span)) {}

  void Set(std::string_view key, std::string_view value) override {
    span_->SetAttribute(std::string(key), std::string(value));
  }

  /// Without its message, which may quote a row.
  void Fail(const Error& error) override {
    Set("error_kind", ErrorKindName(error.kind));
    span_->SetStatus(otel::trace::StatusCode::kError, std::string(ErrorKindName(error.kind)));
  }

  [[nodiscard]] otel::trace::SpanContext context() const { return span_->GetContext(); }

 private:
  Shared<otel::trace::Span> span_;  ///< It ends when it is released.
};

class OtelSink final : public TraceSink {
 public:
  explicit OtelSink(Shared<otel::trace::Tracer> tracer) : tracer_(std::move(tracer)) {}

  std::unique_ptr<OpenSpan> StartSpan(std::string_view name, const OpenSpan* parent) override {
    otel::trace::StartSpanOptions options;
    if (parent != nullptr) options.parent = dynamic_cast<const OtelSpan&>(*parent).context();
    return std::make_unique<OtelSpan>(tracer_->StartSpan(std::string(name), options));
  }

 private:
  Shared<otel::trace::Tracer> tracer_;
};

std::unique_ptr<otel::sdk::trace::SpanProcessor> MakeProcessor() {
  otel::exporter::otlp::OtlpHttpExporterOptions options;
  if (OtlpSetting("TIMEOUT").empty()) options.timeout = kLongestWait;
  options.retry_policy_max_attempts = 0;
  return otel::sdk::trace::BatchSpanProcessorFactory::Create(
      otel::exporter::otlp::OtlpHttpExporterFactory::Create(options), {});
}

otel::sdk::resource::Resource MakeResource() {
  otel::sdk::resource::ResourceAttributes attributes;
  attributes["service.version"] = std::string(Version());
  if (Variable("OTEL_SERVICE_NAME").empty() &&
      !Variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=")) {
    attributes["service.name"] = std::string("esker");
  }
  return otel::sdk::resource::Resource::Create(attributes);
}

/// Its provider is not the global one, which Arrow would fill with spans of its own.
class OtlpTracing final : public Tracing {
 public:
  OtlpTracing() : provider_(MakeProcessor(), MakeResource()) {
    SetTraceSink(std::make_shared<OtelSink>(provider_.GetTracer("esker")));
  }
  ~OtlpTracing() override {
    SetTraceSink(nullptr);
    provider_.Shutdown(kLongestWait);
    logging::GlobalLogHandler::SetLogHandler({});
  }
  OtlpTracing(const OtlpTracing&) = delete;
  OtlpTracing& operator=(const OtlpTracing&) = delete;

 private:
  otel::sdk::trace::TracerProvider provider_;
};

}  // namespace

std::unique_ptr<Tracing> Tracing::Start(const Warn& warn) {
  if (OtlpSetting("ENDPOINT").empty() ||
      EqualsIgnoringCase(Variable("OTEL_SDK_DISABLED"), "true") ||
      EqualsIgnoringCase(Variable("OTEL_TRACES_EXPORTER"), "none")) {
    return nullptr;
  }
  if (EqualsIgnoringCase(OtlpSetting("PROTOCOL"), "grpc")) {
    warn("no spans are sent: the OTLP protocol must be http/protobuf or http/json, not grpc");
    return nullptr;
  }
  logging::GlobalLogHandler::SetLogHandler(
      Shared<logging::LogHandler>(std::make_shared<QuietLog>(warn)));
  return std::make_unique<OtlpTracing>();
}

}  // namespace esker
