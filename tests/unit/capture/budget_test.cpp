#include "capture/budget.h"

#include <gtest/gtest.h>

#include "base/clock.h"

namespace hotprobe::capture {
namespace {

constexpr profile::Rates kWanted{99, 10};
constexpr int64_t kStepNs = 100 * kMillisecond;

// A target with one core, on which each sample has a price.
struct Simulation {
  void run(int seconds, int64_t cpu_sample_ns, int64_t wall_sample_ns) {
    for (const int64_t end_ns = now_ns + seconds * kSecond; now_ns < end_ns;) {
      const profile::Cost cost{static_cast<int64_t>(rates.cpu_hz / 10 * cpu_sample_ns),
                               static_cast<int64_t>(rates.wall_hz / 10 * wall_sample_ns)};
      share = static_cast<double>(cost.total_ns()) / kStepNs;
      if (const auto change = budget.spend(cost, now_ns += kStepNs)) rates = change->rates;
    }
  }
  Budget budget{kWanted, 0.02, 1, 0};
  profile::Rates rates = kWanted;
  int64_t now_ns = 0;
  double share = 0;
};

TEST(Budget, LeavesCheapSamplingAloneEvenAfterOneSlowPause) {
  Simulation target;
  EXPECT_FALSE(target.budget.spend({.wall_sampling_ns = 25 * kMillisecond, .naming_ns = kSecond}, 1));
  target.run(60, 20 * kMicrosecond, 300 * kMicrosecond);
  EXPECT_EQ(target.rates, kWanted);
}

TEST(Budget, LowersOnlyTheCostlyEventAndRecovers) {
  Simulation target;
  target.run(5, 20 * kMicrosecond, 10 * kMillisecond);
  EXPECT_LE(target.share, 0.02);
  EXPECT_GE(target.share, 0.01);
  EXPECT_EQ(target.rates.cpu_hz, kWanted.cpu_hz);
  target.run(60, 20 * kMicrosecond, 300 * kMicrosecond);
  EXPECT_EQ(target.rates, kWanted);
}

TEST(Budget, EventsTakeAtMostHalfFromTheSamples) {
  const auto is_lowered = [](int64_t samples_ms, int64_t events_ms) {
    Budget budget(kWanted, 0.02, 1, 0);
    return budget.spend({.cpu_sampling_ns = samples_ms * kMillisecond}, 2 * kSecond, events_ms * kMillisecond)
        .has_value();
  };
  EXPECT_FALSE(is_lowered(30, 0));
  EXPECT_TRUE(is_lowered(30, 15));
  EXPECT_FALSE(is_lowered(19, 500));
}

TEST(Budget, NeverSwitchesAnEventOff) {
  Simulation target;
  target.run(60, kSecond, kSecond);
  EXPECT_EQ(target.rates, (profile::Rates{1, 0.2}));
}

}  // namespace
}  // namespace hotprobe::capture
