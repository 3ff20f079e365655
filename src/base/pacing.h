#pragma once

#include <algorithm>

#include "base/cpu_clock.h"

namespace hotprobe {

// For work that is repeated on demand, such as reading a target's mappings again. With a fixed pause it would
// leave no time for the samples where it is slow. This times it from its own construction.
class Pacing {
 public:
  explicit Pacing(int64_t pause_per_cost) : pause_per_cost_(pause_per_cost) {}

  // By CPU time, so that a stop of hotprobe does not lengthen it.
  int64_t pause_ns(int64_t least_ns = 0) const {
    return std::max(least_ns, pause_per_cost_ * (own_cpu_ns() - started_ns_));
  }

 private:
  int64_t pause_per_cost_;
  int64_t started_ns_ = own_cpu_ns();
};

}  // namespace hotprobe
