#include "base/clock.h"

#include <chrono>
#include <thread>

namespace esker {
namespace {

class RealClock final : public Clock {
 public:
  int64_t NowMillis() const override {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
  }

  void Sleep(int64_t millis) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(millis));
  }
};

}  // namespace

Clock& SystemClock() {
  static RealClock clock;
  return clock;
}

}  // namespace esker
