#include "capture/budget.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace hotprobe::capture {
namespace {

// One slow pause must not count as a trend, so a short window has the allowance of this one.
constexpr double kShortestWindowNs = 2 * kSecond;
constexpr double kLongestWindowNs = 10 * kSecond;
constexpr double kAimedShare = 0.75;
constexpr double kLowestCpuHz = 1;
constexpr double kLowestWallHz = 0.2;
constexpr double kSmallestFactor = 0.05;
constexpr double kLargestFactor = 2;

double scaled(double hz, double wanted_hz, double lowest_hz, double allowed_ns, double spent_ns,
              double largest) {
  const double factor = spent_ns > 0 ? std::clamp(allowed_ns / spent_ns, kSmallestFactor, largest) : largest;
  return std::min(wanted_hz, std::max(lowest_hz, hz * factor));
}

}  // namespace

Budget::Budget(profile::Rates wanted, double max_share, double cpu_limit, int64_t start_ns)
    : wanted_(wanted),
      rates_(wanted),
      max_share_(max_share),
      cpu_limit_(cpu_limit),
      window_start_ns_(start_ns) {}

std::optional<Budget::Change> Budget::spend(const profile::Cost& cost, int64_t now_ns, int64_t events_ns) {
  events_ns_ += static_cast<double>(events_ns);
  cpu_ns_ += static_cast<double>(cost.cpu_sampling_ns);
  wall_ns_ += static_cast<double>(cost.wall_sampling_ns);
  const auto window_ns = static_cast<double>(std::max<int64_t>(1, now_ns - window_start_ns_));
  const double spent_ns = cpu_ns_ + wall_ns_;
  const auto without_events = [&](double all_ns) { return std::max(all_ns / 2, all_ns - events_ns_); };
  const bool over =
      spent_ns > without_events(max_share_ * cpu_limit_ * std::max(window_ns, kShortestWindowNs));
  if (!over && window_ns < kLongestWindowNs) return std::nullopt;

  // Each event may have half, and what the other does not need.
  const double allowed_ns = without_events(kAimedShare * max_share_ * cpu_limit_ * window_ns);
  const double for_cpu_ns = std::max(allowed_ns / 2, allowed_ns - wall_ns_);
  const double for_wall_ns = std::max(allowed_ns / 2, allowed_ns - cpu_ns_);
  const double largest = over ? 1 : kLargestFactor;
  profile::Rates next{scaled(rates_.cpu_hz, wanted_.cpu_hz, kLowestCpuHz, for_cpu_ns, cpu_ns_, largest),
                      scaled(rates_.wall_hz, wanted_.wall_hz, kLowestWallHz, for_wall_ns, wall_ns_, largest)};
  if (!over) next = {std::max(next.cpu_hz, rates_.cpu_hz), std::max(next.wall_hz, rates_.wall_hz)};

  window_start_ns_ = now_ns;
  const double share = (spent_ns + events_ns_) / (cpu_limit_ * window_ns);
  cpu_ns_ = wall_ns_ = events_ns_ = 0;
  if (std::exchange(rates_, next) == next) return std::nullopt;
  return Change{next, share, over};
}

}  // namespace hotprobe::capture
