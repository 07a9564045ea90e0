#pragma once

#include <atomic>

#include "base/clock.h"

namespace esker {

/// Time passes only when somebody sleeps.
class FakeClock final : public Clock {
 public:
  explicit FakeClock(int64_t millis = 1'775'001'600'000) : millis_(millis) {}

  int64_t NowMillis() const override { return millis_; }
  void Sleep(int64_t millis) override { millis_ += millis; }

 private:
  std::atomic<int64_t> millis_;
};

}  // namespace esker
