#include "ops/context.h"

#include <arrow/compute/initialize.h>

#include <algorithm>
#include <utility>

#include "store/open_store.h"

namespace esker {

Result<std::unique_ptr<Context>> Context::Make(Settings settings) {
  auto store = ESKER_TRY(OpenStore({}));
  return std::make_unique<Context>(std::move(settings), std::move(store), SystemClock());
}

Context::Context(Settings settings, std::shared_ptr<Store> store, Clock& clock)
    : settings_(std::move(settings)),
      pool_(settings_.threads.value_or(AvailableCores())),
      env_{.store = std::move(store), .clock = &clock, .pool = &pool_} {
  // Were this to fail, the first kernel that is missed would say so.
  [[maybe_unused]] static const bool kKernelsReady = arrow::compute::Initialize().ok();
}

int64_t Context::NowMillis() const { return settings_.now_ms.value_or(clock().NowMillis()); }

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
