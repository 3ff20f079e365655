#include "sampling/thread_watch.h"

namespace hotprobe::sampling {
namespace {

// Finds a thread that took the place of another, so that the count stayed the same.
constexpr int64_t kRoutineScanNs = kSecond;
// For this long after a thread has started unannounced, every poll looks for more.
constexpr int64_t kChurnNs = 5 * kSecond;
// An ended thread can linger in /proc, and its last sample can come after the news of its end.
constexpr int64_t kLingerNs = kSecond;
constexpr int64_t kYoungNs = 2 * kSecond;
// An engine may announce a thread twice, and no id is used again so soon.
constexpr int64_t kSameStartNs = 10 * kMillisecond;

}  // namespace

profile::Thread* ThreadWatch::thread_of(const Entry* entry) const {
  return entry != nullptr ? builder_.find_thread(entry->key) : nullptr;
}

std::vector<uint32_t> ThreadWatch::scan(int64_t now_ns) {
  const bool churning = now_ns - unannounced_start_ns_ < kChurnNs;
  if (!changed_ && !churning && now_ns - scanned_ns_ < kRoutineScanNs &&
      target::count_tasks(process_) == listed_os_ids_.size()) {
    return {};
  }
  const std::vector<uint32_t> ids = target::list_task_ids(process_);
  if (ids.empty()) return {};
  const bool first_scan = std::exchange(scanned_ns_, now_ns) == 0;
  changed_ = false;

  std::vector<uint32_t> unannounced;
  for (const uint32_t os_id : ids) {
    const auto task = listed_os_ids_.contains(os_id) ? std::nullopt : target::read_task(process_, os_id);
    if (!task) continue;
    const uint32_t id = ids_ == Ids::ours ? os_id : task->ns_id;
    if (id != own_thread_ && adopt(id, *task, first_scan ? 0 : now_ns)) unannounced.push_back(id);
  }
  listed_os_ids_ = {ids.begin(), ids.end()};
  if (!first_scan && !unannounced.empty()) unannounced_start_ns_ = now_ns;

  for (auto& [id, entry] : registry_.entries()) {
    if (entry.ended_ns != 0) continue;
    if (listed_os_ids_.contains(entry.os_id)) {
      entry.last_seen_ns = now_ns;
      entry.missing = false;
      if (now_ns - entry.first_seen_ns < kYoungNs) refresh_name(entry);
    } else if (std::exchange(entry.missing, true)) {
      registry_.end(entry, entry.last_seen_ns, false);
    } else {
      changed_ = true;  // the engine has one more poll to tell the exact time
    }
  }
  registry_.forget_if(
      [&](const Entry& entry) { return entry.ended_ns != 0 && now_ns - entry.ended_ns > kLingerNs; });
  return unannounced;
}

// True if the engine has not announced this thread.
bool ThreadWatch::adopt(uint32_t id, const target::Task& task, int64_t now_ns) {
  const int64_t created_ns = target::unix_from_boot_ticks(task.stat.start_ticks);
  Entry* entry = find(id);
  if (entry == nullptr || (entry->ended_ns != 0 && created_ns > entry->ended_ns)) {
    entry = add(id, created_ns, true);
    if (entry == nullptr) return false;
    entry->first_seen_ns = now_ns;
  }
  entry->os_id = task.id;
  if (profile::Thread* thread = builder_.find_thread(entry->key)) {
    thread->os_id = task.id;
    if (!entry->fully_named) thread->name = task.stat.name;
    if (!std::exchange(thread->start_exact, true)) thread->start_ns = created_ns;
  }
  return entry->announced_ns == 0 && entry->ended_ns == 0;
}

void ThreadWatch::refresh_name(const Entry& entry) {
  if (entry.fully_named || entry.os_id == 0 || entry.ended_ns != 0) return;
  profile::Thread* thread = builder_.find_thread(entry.key);
  auto name = target::read_task_name(process_, entry.os_id);
  if (thread != nullptr && name) thread->name = std::move(*name);
}

void ThreadWatch::refresh_names() {
  for (const auto& [id, entry] : registry_.entries()) refresh_name(entry);
}

ThreadWatch::Entry* ThreadWatch::add(uint32_t id, int64_t start_ns, bool exact) {
  if (registry_.is_full()) return nullptr;
  const uint32_t other_id = process_.pid() == process_.ns_pid() ? id : 0;
  profile::Thread thread{.os_id = other_id, .ns_id = id, .start_ns = start_ns, .start_exact = exact};
  if (ids_ == Ids::ours) {
    std::swap(thread.os_id, thread.ns_id);
    // It may be gone before the next scan.
    if (const auto task = target::read_task(process_, id)) {
      thread.ns_id = task->ns_id;
      thread.name = task->stat.name;
    }
  }
  const Seen seen{.os_id = thread.os_id, .first_seen_ns = start_ns};
  return registry_.add({id}, std::move(thread), seen);
}

ThreadKey ThreadWatch::key_of(uint32_t id, int64_t time_ns) {
  Entry* entry = find(id);
  if (entry == nullptr) entry = add(id, time_ns, false);
  if (entry == nullptr) return 0;
  entry->last_seen_ns = std::max(entry->last_seen_ns, time_ns);
  return entry->key;
}

void ThreadWatch::started(uint32_t id, int64_t time_ns, uint32_t parent_id) {
  // A scan or a sample may have come first, or a native thread may be entering managed code.
  Entry* entry = find(id);
  if (entry != nullptr && entry->announced_ns != 0 && time_ns - entry->announced_ns > kSameStartNs)
    registry_.end(*entry, std::min(entry->last_seen_ns, time_ns - 1), false);
  if (entry == nullptr || (entry->ended_ns != 0 && entry->ended_ns < time_ns)) {
    entry = add(id, time_ns, true);
    changed_ = true;
  }
  profile::Thread* thread = thread_of(entry);
  if (thread == nullptr) return;
  // /proc rounds the time down to a clock tick, which can put a thread before the event that caused it.
  thread->start_ns = std::min(time_ns, thread->start_ns + target::ticks_to_ns(1));
  thread->start_exact = true;
  entry->announced_ns = time_ns;
  if (const profile::Thread* parent = thread_of(find(parent_id)); parent != nullptr && thread->name.empty())
    thread->name = parent->name;
}

void ThreadWatch::ended(uint32_t id, int64_t time_ns) {
  if (Entry* entry = find(id)) registry_.end(*entry, time_ns, true);
}

void ThreadWatch::named(uint32_t id, std::string name) {
  Entry* entry = find(id);
  profile::Thread* thread = thread_of(entry);
  if (thread == nullptr) return;
  thread->name = std::move(name);
  entry->fully_named = true;
}

void ThreadWatch::end_all(int64_t time_ns) {
  for (auto& [id, entry] : registry_.entries())
    registry_.end(entry, entry.missing ? entry.last_seen_ns : time_ns, false);
}

}  // namespace hotprobe::sampling
