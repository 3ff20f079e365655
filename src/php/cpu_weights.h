#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace hotprobe::php {

// From outside we see only that a thread is runnable. With cores to spare that means that it runs, and a
// sample claims one period. Where cores or the quota are short it mostly means that the thread waits, often
// at the place where it was woken; a sample then claims the CPU time used since the last look. Either way the
// claims are scaled so that they add up to what the kernel counted.
class CpuWeights {
 public:
  bool is_contended() const { return contended_; }

  // Takes the totals of a stretch of time, and returns the factor for its claims.
  double settle(int64_t cpu_ns, int64_t runnable_ns, int64_t claimed_ns, size_t samples) {
    const double kept = std::exp(-static_cast<double>(samples) / kRememberedSamples);
    const double scale = per_claim_.add(cpu_ns, claimed_ns, kept);
    const double share = per_runnable_.add(cpu_ns, runnable_ns, kept);
    // The gap keeps chance from switching it to and fro.
    if (contended_ ? share > kUncontendedShare : share < kContendedShare) {
      contended_ = !contended_;
      per_claim_ = {};
    }
    return std::fmin(scale, kLargestScale);
  }

 private:
  static constexpr double kRememberedSamples = 100;
  static constexpr double kContendedShare = 0.6;
  static constexpr double kUncontendedShare = 0.75;
  static constexpr double kLargestScale = 3;

  struct RecentRatio {
    double above;
    double below;
    double add(int64_t more_above, int64_t more_below, double kept) {
      above = above * kept + static_cast<double>(more_above);
      below = below * kept + static_cast<double>(more_below);
      return below > 0 ? above / below : 1;
    }
  };
  RecentRatio per_claim_{};
  RecentRatio per_runnable_{};
  bool contended_ = false;
};

}  // namespace hotprobe::php
