#pragma once

#include <optional>

#include "profile/source.h"

namespace hotprobe::capture {

// Keeps what sampling costs the target below a share of the CPU that it may use. Rates fall as soon as the
// evidence is there, and climb back slowly.
class Budget {
 public:
  Budget(profile::Rates wanted, double max_share, double cpu_limit, int64_t start_ns);

  struct Change {
    profile::Rates rates;
    double measured_share = 0;
    bool lowered = false;
  };
  // The runtime's events, which EventBudget holds down, can take up to half of the budget from the samples.
  std::optional<Change> spend(const profile::Cost& cost, int64_t now_ns, int64_t events_ns = 0);

 private:
  profile::Rates wanted_;
  profile::Rates rates_;
  double max_share_;
  double cpu_limit_;
  int64_t window_start_ns_;
  double cpu_ns_ = 0;
  double wall_ns_ = 0;
  double events_ns_ = 0;
};

}  // namespace hotprobe::capture
