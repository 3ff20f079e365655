// What the kernel's scheduler is doing with a thread of this process. For the probe's thread.
#pragma once

#include <cstdint>

namespace hotprobe::probe::scheduler {

// Asks to get a core as soon as we wake. A look that has to wait for a tick would be in step with it.
void ask_for_prompt_wakeups();

// Call it before each sleep, with our own CPU time.
void going_to_sleep(int64_t own_cpu_ns);

// `cpu_ns` is its CPU time of a moment ago.
bool is_on_core(uint32_t thread, int64_t cpu_ns);
// Whether it was running until we woke up and took its core. That is true of one thread at most.
bool was_displaced(uint32_t thread);

struct Position {
  bool blocked = false;
  uint64_t sp = 0;  // 0 unless it is blocked, and the kernel tells where
  uint64_t ip = 0;
};
Position position_of(uint32_t thread);

}  // namespace hotprobe::probe::scheduler
