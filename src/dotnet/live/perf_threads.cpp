#include "dotnet/live/perf_threads.h"

#include <algorithm>

#include "target/threads.h"

namespace hotprobe::dotnet::live {

using Kind = perf::Record::Kind;

profile::Thread* PerfThreads::find(uint32_t tid) {
  const auto known = keys_.find(tid);
  return known == keys_.end() ? nullptr : builder_.find_thread(known->second);
}

profile::Thread& PerfThreads::add(uint32_t tid, int64_t time_ns) {
  if (keys_.size() > prune_at_size_) {
    std::erase_if(keys_, [&](const auto& entry) { return builder_.find_thread(entry.second) == nullptr; });
    prune_at_size_ = 2 * keys_.size();
  }
  profile::Thread thread{.os_id = tid, .start_ns = time_ns};
  if (process_.pid() == process_.ns_pid()) thread.ns_id = tid;
  if (const auto task = target::read_task(process_, tid)) {
    thread.ns_id = task->ns_id;
    thread.name = task->stat.name;
    thread.start_ns = std::min(time_ns, target::unix_from_boot_ticks(task->stat.start_ticks));
    thread.start_exact = true;
  }
  return *builder_.find_thread(keys_[tid] = builder_.add_thread(std::move(thread)));
}

void PerfThreads::compare_with_proc() {
  const int64_t now_ns = unix_ns();
  std::vector<uint32_t> tids = target::list_task_ids(process_);
  std::ranges::sort(tids);
  for (const auto& [tid, key] : keys_) {
    const profile::Thread* thread = builder_.find_thread(key);
    if (thread != nullptr && !thread->ended && !std::ranges::binary_search(tids, tid))
      builder_.end_thread(key, now_ns, false);
  }
  for (const uint32_t tid : tids) key_of(tid, now_ns);
}

PerfThreads::Key PerfThreads::key_of(uint32_t tid, int64_t time_ns) {
  const profile::Thread* thread = find(tid);
  return thread != nullptr ? thread->id : add(tid, time_ns).id;
}

void PerfThreads::note(const perf::Record& record, int64_t time_ns) {
  profile::Thread* thread = find(record.tid);
  if (record.kind == Kind::thread_start) {
    // It is already known if /proc was quicker, or if two events reported it.
    if (thread == nullptr || (thread->ended && thread->end_ns < time_ns)) thread = &add(record.tid, time_ns);
    thread->start_ns = time_ns;
    thread->start_exact = true;
    const profile::Thread* parent = find(record.parent_tid);
    if (thread->name.empty() && parent != nullptr) thread->name = parent->name;
  } else if (record.kind == Kind::rename) {
    (thread != nullptr ? *thread : add(record.tid, time_ns)).name = record.name;
  }
}

}  // namespace hotprobe::dotnet::live
