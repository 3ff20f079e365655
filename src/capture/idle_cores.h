// How much of the cores that a process may use lies idle. Threads that wait beside an idle core wait for each
// other, and not for the host.
#pragma once

#include "base/clock.h"
#include "profile/recording.h"
#include "target/procfs.h"

namespace hotprobe::capture {

class IdleCores {
 public:
  IdleCores(pid_t pid, int64_t period_ns) : pid_(pid), period_ns_(period_ns) {}

  // Call it often. Once in a period it adds the share since the last reading.
  void tend(profile::Recording& chunk);

 private:
  pid_t pid_;
  int64_t period_ns_;
  target::CoreTicks ticks_;
  Deadline next_ = Deadline::after(0);
};

}  // namespace hotprobe::capture
