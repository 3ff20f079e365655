// What the kernel's scheduler is doing with a thread of this process. For the probe's thread.
#pragma once

#include <cstdint>

namespace hotprobe::probe::scheduler {

// Asks to get a core as soon as we wake. A look that has to wait for a tick would be in step with it.
void ask_for_prompt_wakeups();

// `cpu_ns` is its CPU time of a moment ago.
bool is_on_core(uint32_t thread, int64_t cpu_ns);

// Our waking up takes the core from the thread that had it. That thread then stays where it was, also if the
// core goes to another process first.
class Wakeup {
 public:
  explicit Wakeup(int64_t due_ns) : due_ns_(due_ns) {}
  int64_t delay_ns() const;
  bool has_displaced(uint32_t thread);

 private:
  int64_t due_ns_;
  int64_t due_by_scheduler_ns_ = -1;  // by the clock of our core; 0 if the kernel does not tell
};

// Of the few that has_displaced() keeps open.
void close_files();

struct Position {
  bool blocked = false;
  uint64_t sp = 0;  // 0 unless it is blocked, and the kernel tells where
  uint64_t ip = 0;
  bool is_on_futex = false;
};
Position position_of(uint32_t thread);

}  // namespace hotprobe::probe::scheduler
