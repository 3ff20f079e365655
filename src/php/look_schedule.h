#pragma once

#include <algorithm>
#include <optional>
#include <random>

#include "base/fd.h"
#include "php/tick_phases.h"
#include "profile/source.h"

namespace hotprobe::php {

// When to look at the threads. The times are chosen by chance and kept exactly, so that they bear no relation
// to the kernel's tick or to work that starts at a fixed rate.
class LookSchedule {
 public:
  struct Look {
    int64_t cpu_period_ns =
        0;  // what a thread that is found running stands for; 0 if this takes no cpu samples
    bool wall = false;
    bool may_be_last = false;  // the process is so young that a rough sample is better than none
  };

  // `born_ns` is when the process started.
  LookSchedule(profile::Rates rates, int64_t born_ns, int64_t now_ns);

  void set_rates(profile::Rates rates) { rates_ = rates; }
  // All the threads together have used that much CPU time in that long.
  void note_usage(int64_t cpu_ns, int64_t elapsed_ns);
  void note_lifetime_cpu(int64_t cpu_ns) { lifetime_cpu_ns_ = std::max(lifetime_cpu_ns_, cpu_ns); }
  // A program has just started, and may be as short as the first.
  void note_birth(int64_t now_ns) {
    born_ns_ = now_ns;
    lifetime_cpu_ns_ = 0;
  }

  // The look that is due, if any. One for which we come late is put off to another chance moment.
  std::optional<Look> take(int64_t now_ns);
  int64_t due_ns() const { return due_ns_; }
  // By more than it takes to wake up on a free core.
  bool is_late(int64_t now_ns) const { return now_ns - due_ns_ > kOnTimeNs; }

  // For profile::Source: how long to sleep at most, and what else ends the sleep.
  int64_t prepare_sleep(int64_t now_ns);
  int wake_fd() const { return alarm_is_set_ ? alarm_.get() : -1; }

 private:
  static constexpr int64_t kOnTimeNs = 200 * kMicrosecond;
  // Then a late look is better than none.
  static constexpr int kMaxDelays = 3;

  int64_t age_ns(int64_t now_ns) const;
  void plan_next(int64_t now_ns);

  profile::Rates rates_;
  int64_t born_ns_;
  int64_t lifetime_cpu_ns_ = 0;
  int64_t due_ns_;
  int64_t first_due_ns_;       // before it was put off
  int attempts_ = kMaxDelays;  // the first look is at once
  Look planned_;
  TickPhases phases_;
  double cpu_credit_ = 0;
  double wall_credit_ = 1;
  // Sums that fade. A process starts out as busy.
  double recent_cpu_ns_ = kSecond / 2.0;
  double recent_ns_ = kSecond / 2.0;
  std::minstd_rand random_{std::random_device()()};
  Fd alarm_;
  bool alarm_is_set_ = false;
};

}  // namespace hotprobe::php
