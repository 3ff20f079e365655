// unix_ns() keeps its pace when the system's clock is set or the machine is suspended, so that differences
// stay true. A daemon that outlives such a step takes its dates from here.
#pragma once

#include <chrono>

#include "base/clock.h"

namespace hotprobe {

inline int64_t system_time_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// How far the system's clock is ahead of unix_ns(). In whole seconds, so that it is the same at each call
// until the next step.
inline int64_t clock_step_ns(int64_t system_ns = system_time_ns(), int64_t steady_ns = unix_ns()) {
  return std::chrono::round<std::chrono::seconds>(std::chrono::nanoseconds(system_ns - steady_ns)).count() *
         kSecond;
}

}  // namespace hotprobe
