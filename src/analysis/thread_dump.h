#pragma once

#include "analysis/summary.h"
#include "profile/waits.h"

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

// The living ones that were last seen waiting for a lock.
std::vector<profile::Waiter> threads_at_locks(const Summary& summary);
// Null if no living one has that id in its namespace.
const HotThread* find_thread(const Summary& summary, uint32_t ns_id);

// One for each cycle of threads that wait for each other's locks.
std::vector<Finding> find_deadlocks(const Summary& summary, std::span<const profile::AwaitedLock> locks);
// Where its holder was last seen while its first waiter waited, as a kHolderLabel has it; empty if unknown.
std::string last_holder(const Summary& summary, const profile::AwaitedLock& lock);
// It serves no request, and has none of the user's methods.
bool is_idle(const profile::AwaitGroup& group, FrameRules rules);
// "a Monitor on Shop.Account"
std::string name_lock(const profile::AwaitedLock& lock);

}  // namespace hotprobe::analysis
