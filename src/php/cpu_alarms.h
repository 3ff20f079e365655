#pragma once

#include <sys/types.h>

#include <csignal>
#include <ctime>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/fd.h"

namespace hotprobe::php {

// Timers of ours on the CPU clocks of other processes: the kernel wakes us each time that one of them has
// used a period. The cost then follows the work that is done, where that of looking at fixed times follows
// the number of processes. For one thread, and one at a time.
class CpuAlarms {
 public:
  // Null if the kernel refuses a timer on `first`.
  static std::unique_ptr<CpuAlarms> create(pid_t first, int64_t period_ns);
  CpuAlarms(const CpuAlarms&) = delete;
  CpuAlarms& operator=(const CpuAlarms&) = delete;
  ~CpuAlarms();

  // Readable once an alarm has rung.
  int fd() const { return signals_.get(); }
  // From now on these, which are in ascending order, and no others. False if one of them gets no timer.
  bool watch(const std::vector<pid_t>& pids);

  struct Ring {
    pid_t pid;
    int64_t cpu_ns;  // all that it has used and no sample stands for yet
  };
  std::vector<Ring> take();
  void mark_sampled(pid_t pid);

 private:
  struct Alarm {
    timer_t timer{};
    int64_t unsampled_ns = 0;
  };
  explicit CpuAlarms(int64_t period_ns) : period_ns_(period_ns) {}

  int64_t period_ns_;
  Fd signals_;
  std::map<pid_t, Alarm> alarms_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace hotprobe::php
