#pragma once

#include <ctime>

#include "base/clock.h"

namespace hotprobe {

// Of the calling thread.
inline int64_t own_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace hotprobe
