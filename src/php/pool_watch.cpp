#include "php/pool_watch.h"

#include <algorithm>
#include <set>
#include <utility>

#include "php/growth.h"

namespace hotprobe::php {
namespace {

// The table of Unix sockets can be long.
constexpr int64_t kQueueEveryNs = kSecond;

}  // namespace

bool PoolWatch::is_at_limit(profile::Saturation& pool, pid_t worker, int64_t now_ns) {
  Limit& limit = limits_[pool.pool];
  const bool has_changed = std::exchange(limit.workers, pool.workers) != pool.workers;
  if (runtime_.sapi == "apache2handler") {
    if (has_changed || pool.busy < pool.workers) limit.read_ns = now_ns;
    return now_ns - limit.read_ns > kGrowthWaitNs;
  }
  if (runtime_.sapi != "fpm-fcgi") return true;
  if (has_changed || now_ns - limit.read_ns > kQueueEveryNs) {
    limit.read_ns = now_ns;
    limit.facts = pool;
    limit.is_reached = is_at_fpm_limit(process_, worker, limit.facts);
  }
  pool.limit = limit.facts.limit;
  pool.queued = limit.facts.queued;
  return limit.is_reached;
}

void PoolWatch::look(ProcessSet& processes, int64_t now_ns) {
  const int64_t since_ns = std::exchange(looked_ns_, now_ns);
  if (since_ns == 0) return;
  struct Counted {
    pid_t pid;
    std::string pool;
    const Watched* thread;
  };
  std::vector<Counted> workers;
  std::map<std::string, std::pair<size_t, size_t>> idle_and_all;
  std::set<pid_t> parents;
  if (runtime_.sapi == "cli") {
    for (const auto& [pid, parent] : processes.parents()) parents.insert(parent);
  }
  for (auto& [pid, member] : processes.members()) {
    for (const auto& [id, thread] : member.threads.entries()) {
      // A script is a pool only if it serves, and then without the processes that lead the others.
      const bool is_idle = thread.shown_frames.empty();
      if (runtime_.sapi == "cli" && !thread.has_served && (!is_idle || parents.contains(pid))) continue;
      auto& [idle, all] =
          idle_and_all[workers.emplace_back(Counted{pid, pool_of(member.described.command), &thread}).pool];
      idle += is_idle ? 1 : 0;
      ++all;
    }
  }
  PoolTally tally;
  for (const auto& [pid, pool, thread] : workers) {
    if (const auto [idle, all] = idle_and_all[pool]; idle * 10 > all) continue;
    std::vector<const profile::Frame*> frames(thread->shown_frames.size());
    std::ranges::transform(thread->shown_frames, frames.begin(), &profile::FrameRef::get);
    tally.add(pool, frames, thread->shown_state == profile::ThreadState::waiting);
  }
  for (profile::Saturation& pool : tally.busy_pools()) {
    if (is_at_limit(pool, std::ranges::find(workers, pool.pool, &Counted::pool)->pid, now_ns))
      builder_.add_span(0, profile::kSaturationSpan, since_ns, now_ns, labels_of(pool));
  }
}

}  // namespace hotprobe::php
