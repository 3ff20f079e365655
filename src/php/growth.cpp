#include "php/growth.h"

#include <algorithm>
#include <set>

#include "php/pool.h"

namespace hotprobe::php {

bool apache_can_grow(const target::Process& master, const Runtime& runtime,
                     std::span<const ThreadDump> workers) {
  if (workers.empty() || std::ranges::any_of(workers, &ThreadDump::idle)) return true;
  std::set<pid_t> before;
  for (const ThreadDump& worker : workers) before.insert(worker.pid);
  const auto is_worker = [&](pid_t pid) { return before.contains(pid) || open_worker(pid, runtime); };
  for (const Deadline end = Deadline::after(kGrowthWaitNs); !end.passed();) {
    sleep_ns(100 * kMillisecond);
    if (std::ranges::count_if(list_members(master, runtime, true), is_worker) > std::ssize(before))
      return true;
  }
  return false;
}

}  // namespace hotprobe::php
