#include "php/growth.h"

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "php/pool.h"
#include "php/scoreboard.h"

namespace hotprobe::php {
namespace {

std::set<std::string> growing_pools_of_fpm(const target::Process& master,
                                           std::span<const ThreadDump> workers) {
  std::map<std::string, size_t> sizes;
  for (const ThreadDump& worker : workers) ++sizes[worker.pool];
  ProcessMemory memory(master.pid());
  Snapshot snapshot;
  snapshot.begin(memory);
  std::set<std::string> growing;
  for (const FpmPool& pool :
       find_fpm_pools(snapshot, master.maps().value_or(std::vector<target::Mapping>()))) {
    for (const auto& [name, size] : sizes) {
      if (name.substr(0, FpmPool::kLongestName) == pool.name && !pool.is_static && size < pool.max_children)
        growing.insert(name);
    }
  }
  return growing;
}

// Its limit is in no place that we can find. But once a second it forks, if no worker is idle and it may.
bool apache_can_grow(const target::Process& master, const Runtime& runtime,
                     std::span<const ThreadDump> workers) {
  if (workers.empty() || std::ranges::any_of(workers, &ThreadDump::idle)) return true;
  std::set<pid_t> before;
  for (const ThreadDump& worker : workers) before.insert(worker.pid);
  const auto is_worker = [&](pid_t pid) { return before.contains(pid) || open_worker(pid, runtime); };
  for (const Deadline end = Deadline::after(1200 * kMillisecond); !end.passed();) {
    sleep_ns(100 * kMillisecond);
    if (std::ranges::count_if(list_members(master, runtime, true), is_worker) > std::ssize(before))
      return true;
  }
  return false;
}

}  // namespace

std::set<std::string> find_growing_pools(const target::Process& master, const Runtime& runtime,
                                         std::span<const ThreadDump> workers) {
  if (runtime.sapi == "fpm-fcgi") return growing_pools_of_fpm(master, workers);
  if (runtime.sapi == "apache2handler" && apache_can_grow(master, runtime, workers)) return {""};
  return {};
}

}  // namespace hotprobe::php
