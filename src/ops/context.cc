#include "ops/context.h"

#include <arrow/compute/initialize.h>

#include <algorithm>
#include <utility>

#include "iceberg/catalog/open_catalog.h"

namespace esker {

Result<std::unique_ptr<Context>> Context::Make(Settings settings) {
  StoreOptions options{.cache_dir = settings.cache};
  options.cache_bytes = settings.cache_bytes.value_or(options.cache_bytes);
  auto store = ESKER_TRY(OpenStore(options));
  auto context = std::make_unique<Context>(std::move(settings), std::move(store), SystemClock());
  context->store_options_ = std::move(options);
  return context;
}

Context::Context(Settings settings, std::shared_ptr<Store> store, Clock& clock)
    : settings_(std::move(settings)),
      pool_(settings_.threads.value_or(AvailableCores())),
      env_{.store = std::move(store), .clock = &clock, .pool = &pool_} {
  // Were this to fail, the first kernel that is missed would say so.
  [[maybe_unused]] static const bool kKernelsReady = arrow::compute::Initialize().ok();
}

int64_t Context::NowMillis() const { return settings_.now_ms.value_or(clock().NowMillis()); }

Result<std::shared_ptr<iceberg::Catalog>> Context::Catalog() {
  const std::scoped_lock lock(catalog_mutex_);
  if (!catalog_ && !settings_.catalog.empty()) {
    catalog_ = ESKER_TRY(iceberg::OpenCatalog(settings_.catalog, env_, store_options_));
  }
  return catalog_;
}

void Context::Warn(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::contains(warnings_, message)) return;
  warnings_.push_back(message);
  if (on_warning) on_warning(message);
}

Result<void> Context::WarnOrRefuse(const std::string& message) {
  if (settings_.strict) return Fail(ErrorKind::kUnsupported, "{} (refused by --strict)", message);
  Warn(message);
  return {};
}

std::vector<std::string> Context::TakeWarnings() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warnings_, {});
}

Result<void> Context::CheckStop() const {
  if (stop.stop_requested()) return Fail(ErrorKind::kUnavailable, "stopped on request");
  return {};
}

}  // namespace esker
