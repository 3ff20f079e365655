#include "dotnet/live/window_weights.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "base/clock.h"

namespace hotprobe::dotnet::live {
namespace {

// One thread, in steps of a millisecond. Each of its events comes with 4 µs of work.
struct ThrowingThread {
  static constexpr double kWorkNs = 4000;
  static constexpr double kEstimatedCostNs = 4000;

  std::function<double(int64_t now_ns)> wanted_per_ms;
  double cost_ns = kEstimatedCostNs;
  double core_in_windows = 1;
  bool has_cpu_time = true;

  int64_t now_ns = 0;
  double cpu_ns = 0;
  double events = 0;

  WindowWeights::Moment now() const {
    return {now_ns, has_cpu_time ? std::optional(static_cast<int64_t>(cpu_ns)) : std::nullopt};
  }

  double run(int milliseconds, bool is_window) {
    const double each_ns = kWorkNs + (is_window ? cost_ns : 0);
    const double most = (is_window ? core_in_windows : 1) * kMillisecond / each_ns;
    const double before = events;
    for (int i = 0; i < milliseconds; ++i, now_ns += kMillisecond) {
      const double count = std::min(wanted_per_ms(now_ns), most);
      events += count;
      cpu_ns += count * each_ns + 1000;
    }
    return events - before;
  }

  // The total from windows of 50 ms, over the true one.
  double estimate(int windows) {
    std::vector<double> samples;
    WindowWeights weights([&](double factor) { samples.back() *= factor; });
    weights.complete_until(now());
    std::minstd_rand random(1);
    for (int i = 0; i < windows; ++i) {
      run(std::uniform_int_distribution(1000, 3000)(random), false);
      WindowWeights::Window window{.before = now()};
      run(200, false);
      window.start = now();
      const double count = run(50, true);
      window.end = now();
      window.cost_ns = static_cast<int64_t>(count * kEstimatedCostNs);
      weights.share_gap(window.start, window.end);
      samples.push_back(count);
      weights.add(window);
    }
    return std::accumulate(samples.begin(), samples.end(), 0.0) / events;
  }
};

double paced(int64_t /*now_ns*/) {
  return 15;
}

double flat_out(int64_t /*now_ns*/) {
  return 1e6;
}

TEST(WindowWeights, APacedThreadKeepsItsTotalWhateverEventsReallyCost) {
  for (const double cost_ns : {2000, 4000, 8000})
    EXPECT_NEAR((ThrowingThread{.wanted_per_ms = paced, .cost_ns = cost_ns}.estimate(20)), 1, 0.08)
        << cost_ns;
}

TEST(WindowWeights, AllowsForWhatWindowsTakeFromABusyThread) {
  for (const double core : {1.0, 0.5})
    EXPECT_NEAR((ThrowingThread{.wanted_per_ms = flat_out, .core_in_windows = core}.estimate(20)), 1, 0.02);
}

TEST(WindowWeights, BurstsBetweenIdleWindowsAreCounted) {
  const auto bursts = [](int64_t now_ns) { return now_ns % (2 * kSecond) < 700 * kMillisecond ? 1e6 : 0; };
  EXPECT_NEAR(ThrowingThread{.wanted_per_ms = bursts}.estimate(200), 1, 0.1);
}

TEST(WindowWeights, AStormThatEndsInAGapIsCountedToItsEnd) {
  for (const int64_t end_ns : {4 * kSecond, 5 * kSecond, 6 * kSecond}) {
    const auto storm = [&](int64_t now_ns) { return now_ns < end_ns ? 1e6 : 0; };
    EXPECT_NEAR(ThrowingThread{.wanted_per_ms = storm}.estimate(10), 1, 0.02) << end_ns;
  }
}

TEST(WindowWeights, WithoutCpuTimeAGapCountsByItsLength) {
  EXPECT_NEAR((ThrowingThread{.wanted_per_ms = flat_out, .has_cpu_time = false}.estimate(20)), 1, 0.02);
}

}  // namespace
}  // namespace hotprobe::dotnet::live
