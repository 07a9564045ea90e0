#include <atomic>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "support/results.h"

namespace esker {
namespace {

TEST(Units, ReadsSizesAndDurationsAsPeopleTypeThem) {
  EXPECT_EQ(Must(ParseBytes("512MB")), 512 * kMiB);
  EXPECT_EQ(Must(ParseBytes(" 1.5 gib")), 1536 * kMiB);
  EXPECT_EQ(Must(ParseDuration("7d")), 7 * kMillisPerDay);
  EXPECT_EQ(Must(ParseDuration("0")), 0);
  EXPECT_EQ(FormatDuration(36 * kMillisPerHour), "36h");
  EXPECT_TRUE(FailsWith(ParseDuration("7"), ErrorKind::kUsage, "like 90s"));
  EXPECT_TRUE(FailsWith(ParseBytes("-1MB"), ErrorKind::kUsage, "'-1MB'"));
}

TEST(Text, PercentCodingRoundTripsAndDecodesOnce) {
  for (const auto* text : {"a b", "a/b", "100%", "a%2Fb", "a+b", "é"}) {
    EXPECT_EQ(PercentDecode(PercentEncode(text)), text);
  }
  EXPECT_EQ(PercentDecode("a%252Fb+%zz%"), "a%2Fb+%zz%");
}

TEST(ThreadPool, NestedLoopsRunEveryStepOnce) {
  for (const int threads : {0, 1, 4}) {
    ThreadPool pool(threads);
    std::atomic<size_t> sum = 0;
    Must(pool.ForEach(20, [&](size_t outer) {
      return pool.ForEach(50, [&](size_t inner) -> Result<void> {
        sum += (outer * 50) + inner;
        return {};
      });
    }));
    EXPECT_EQ(sum, 999 * 1000 / 2);
  }
}

TEST(ThreadPool, AFailureStopsFurtherSteps) {
  ThreadPool pool(1);
  size_t started = 0;
  const auto result = pool.ForEach(100, [&](size_t step) -> Result<void> {
    ++started;
    if (step == 3) return Fail(ErrorKind::kCorrupt, "step {}", step);
    return {};
  });
  EXPECT_TRUE(FailsWith(result, ErrorKind::kCorrupt, "step 3"));
  EXPECT_EQ(started, 4);
}

}  // namespace
}  // namespace esker
