#pragma once

#include <cstdint>

namespace esker {

/// Wall time and waiting, passed in so that tests need not sleep. Safe to share between threads.
class Clock {
 public:
  virtual ~Clock() = default;

  /// Milliseconds since 1970-01-01T00:00:00Z.
  [[nodiscard]] virtual int64_t NowMillis() const = 0;
  virtual void Sleep(int64_t millis) = 0;
};

Clock& SystemClock();

inline constexpr int64_t kMillisPerHour = 3'600'000;
inline constexpr int64_t kMillisPerDay = 24 * kMillisPerHour;
inline constexpr int64_t kMicrosPerDay = 1000 * kMillisPerDay;

/// Division that rounds down, as times before 1970 need. `divisor` is positive.
constexpr int64_t FloorDiv(int64_t value, int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

}  // namespace esker
