#pragma once

#include "analysis/summary.h"

namespace hotprobe::analysis {

// The living threads that were last seen in the same stack.
struct ThreadGroup {
  profile::StackId node = profile::kEmptyStack;
  std::vector<const HotThread*> threads;  // busiest first
  int64_t cpu_ns = 0;
  size_t running = 0;
  size_t runnable = 0;
  bool idle = false;
};

// Those that use CPU first, then the largest; idle ones last.
std::vector<ThreadGroup> group_threads(const Summary& summary);

}  // namespace hotprobe::analysis
