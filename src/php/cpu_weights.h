#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace hotprobe::php {

// A sample of a running thread claims one period. By chance, and because we miss some, the claims differ from
// what the kernel counted, so they are scaled to it. The factor follows many samples and all threads: CPU
// time must not go to a stack merely because it was the next to be seen.
class CpuWeights {
 public:
  // Takes the totals of a stretch of time, and returns the factor for its claims.
  double settle(int64_t cpu_ns, int64_t claimed_ns, size_t samples) {
    unclaimed_ns_ += cpu_ns;
    if (claimed_ns <= 0) return 0;
    const auto used_ns = static_cast<double>(std::exchange(unclaimed_ns_, 0));
    const double kept = std::exp(-static_cast<double>(samples) / kRememberedSamples);
    recent_cpu_ns_ = recent_cpu_ns_ * kept + used_ns;
    recent_claims_ns_ = recent_claims_ns_ * kept + static_cast<double>(claimed_ns);
    // The factor lags behind a change. What it gave too much or too little is made good bit by bit.
    owed_ns_ = std::clamp(owed_ns_, -recent_cpu_ns_ / 2, recent_cpu_ns_);
    // A short capture ends before that, so its sum is also kept from running ahead of the kernel's.
    all_cpu_ns_ += used_ns;
    const double room_ns = all_cpu_ns_ + std::max(kLeadNs, all_cpu_ns_ * kLeadShare) - all_given_ns_;
    const double scale = std::min({(recent_cpu_ns_ + owed_ns_) / recent_claims_ns_, kLargestScale,
                                   room_ns / static_cast<double>(claimed_ns)});
    all_given_ns_ += scale * static_cast<double>(claimed_ns);
    owed_ns_ += used_ns - scale * static_cast<double>(claimed_ns);
    return scale;
  }

 private:
  static constexpr double kRememberedSamples = 40;
  static constexpr double kLargestScale = 10;
  // With no lead at all, samples of short bursts would weigh less than those of long ones.
  static constexpr double kLeadNs = 50e6;
  static constexpr double kLeadShare = 0.02;

  int64_t unclaimed_ns_ = 0;
  double recent_cpu_ns_ = 0;
  double recent_claims_ns_ = 0;
  double owed_ns_ = 0;
  double all_cpu_ns_ = 0;
  double all_given_ns_ = 0;
};

}  // namespace hotprobe::php
