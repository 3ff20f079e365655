#include "dotnet/clr/thread_roster.h"

namespace hotprobe::dotnet::clr {
namespace {

// Finds a native thread that took the place of another, so that the count stayed the same.
constexpr int64_t kRoutineScanNs = kSecond;
// For this long after a native thread has started, every poll looks for more.
constexpr int64_t kChurnNs = 5 * kSecond;
// An ended thread can linger in /proc, and its last sample can come after the news of its end.
constexpr int64_t kLingerNs = kSecond;
constexpr int64_t kYoungNs = 2 * kSecond;
constexpr size_t kMaxThreads = 100'000;
constexpr size_t kMaxNamesBeforeStart = 4096;

}  // namespace

ThreadRoster::ThreadRoster(const target::Process& process, profile::RecordingBuilder& builder,
                           uint32_t probe_thread)
    : process_(process), builder_(builder), probe_thread_(probe_thread) {}

std::vector<uint32_t> ThreadRoster::scan(int64_t now_ns) {
  const bool churning = now_ns - native_started_ns_ < kChurnNs;
  if (!changed_ && !churning && now_ns - scanned_ns_ < kRoutineScanNs &&
      target::count_tasks(process_) == listed_os_ids_.size()) {
    return {};
  }
  const std::vector<uint32_t> ids = target::list_task_ids(process_);
  if (ids.empty()) return {};
  const bool first_scan = std::exchange(scanned_ns_, now_ns) == 0;
  changed_ = false;

  std::vector<uint32_t> unannounced;
  for (const uint32_t id : ids) {
    const auto task = listed_os_ids_.contains(id) ? std::nullopt : target::read_task(process_, id);
    if (task && task->ns_id != probe_thread_ && adopt(*task, first_scan ? 0 : now_ns))
      unannounced.push_back(task->ns_id);
  }
  listed_os_ids_ = {ids.begin(), ids.end()};
  if (!first_scan && !unannounced.empty()) native_started_ns_ = now_ns;

  for (auto& [ns_id, entry] : by_ns_id_) {
    if (entry.ended_ns != 0) continue;
    if (listed_os_ids_.contains(entry.os_id)) {
      entry.last_seen_ns = now_ns;
      entry.missing = false;
      if (now_ns - entry.first_seen_ns < kYoungNs) refresh_name(entry);
    } else if (std::exchange(entry.missing, true)) {
      end(entry, entry.last_seen_ns, false);
    } else {
      changed_ = true;  // the probe has one more poll to tell the exact time
    }
  }
  std::erase_if(by_ns_id_, [&](const auto& pair) {
    return pair.second.ended_ns != 0 && now_ns - pair.second.ended_ns > kLingerNs;
  });
  return unannounced;
}

// True if the probe has not announced this thread.
bool ThreadRoster::adopt(const target::Task& task, int64_t now_ns) {
  const int64_t created_ns = target::unix_from_boot_ticks(task.stat.start_ticks);
  const auto known = by_ns_id_.find(task.ns_id);
  Entry* entry = known != by_ns_id_.end() ? &known->second : nullptr;
  if (entry == nullptr || (entry->ended_ns != 0 && created_ns > entry->ended_ns)) {
    entry = add(task.ns_id, created_ns, true);
    if (entry == nullptr) return false;
    entry->first_seen_ns = now_ns;
  }
  entry->os_id = task.id;
  if (profile::Thread* thread = builder_.find_thread(entry->key)) {
    thread->os_id = task.id;
    if (!entry->fully_named) thread->name = task.stat.name;
    if (!std::exchange(thread->start_exact, true)) thread->start_ns = created_ns;
  }
  return !entry->announced && entry->ended_ns == 0;
}

void ThreadRoster::refresh_name(const Entry& entry) {
  if (entry.fully_named || entry.os_id == 0 || entry.ended_ns != 0) return;
  profile::Thread* thread = builder_.find_thread(entry.key);
  auto name = target::read_task_name(process_, entry.os_id);
  if (thread != nullptr && name) thread->name = std::move(*name);
}

void ThreadRoster::refresh_names() {
  for (const auto& [ns_id, entry] : by_ns_id_) refresh_name(entry);
}

ThreadRoster::Entry* ThreadRoster::add(uint32_t ns_id, int64_t start_ns, bool exact) {
  if (by_ns_id_.size() >= kMaxThreads) return nullptr;
  const uint32_t os_id = process_.pid() == process_.ns_pid() ? ns_id : 0;
  const ThreadKey key =
      builder_.add_thread({.os_id = os_id, .ns_id = ns_id, .start_ns = start_ns, .start_exact = exact});
  return &(
      by_ns_id_[ns_id] = {.key = key, .os_id = os_id, .first_seen_ns = start_ns, .last_seen_ns = start_ns});
}

ThreadRoster::ThreadKey ThreadRoster::key_of(uint32_t ns_id, int64_t time_ns) {
  const auto known = by_ns_id_.find(ns_id);
  Entry* entry = known != by_ns_id_.end() ? &known->second : add(ns_id, time_ns, false);
  if (entry == nullptr) return 0;
  entry->last_seen_ns = std::max(entry->last_seen_ns, time_ns);
  return entry->key;
}

void ThreadRoster::started(uint32_t ns_id, uint64_t managed_id, int64_t time_ns) {
  const auto known = by_ns_id_.find(ns_id);
  // A scan may have come first, or a native thread may be entering managed code.
  Entry* entry = known != by_ns_id_.end() ? &known->second : nullptr;
  if (entry != nullptr && entry->announced) end(*entry, entry->last_seen_ns, false);
  if (entry == nullptr || entry->ended_ns != 0) {
    entry = add(ns_id, time_ns, true);
    changed_ = true;
  } else if (profile::Thread* thread = builder_.find_thread(entry->key)) {
    // /proc rounds the time down to a clock tick, which can put a thread before the event that caused it.
    thread->start_ns = std::min(time_ns, thread->start_ns + target::ticks_to_ns(1));
  }
  if (entry == nullptr) return;
  entry->announced = true;
  if (auto name = names_before_start_.extract(managed_id)) named(ns_id, managed_id, std::move(name.mapped()));
}

void ThreadRoster::ended(uint32_t ns_id, uint64_t managed_id, int64_t time_ns, bool exact) {
  names_before_start_.erase(managed_id);
  const auto known = by_ns_id_.find(ns_id);
  if (known != by_ns_id_.end() && exact) end(known->second, time_ns, true);
}

void ThreadRoster::named(uint32_t ns_id, uint64_t managed_id, std::string name) {
  if (name.empty()) return;
  if (ns_id == 0) {
    if (names_before_start_.size() >= kMaxNamesBeforeStart)
      names_before_start_.erase(names_before_start_.begin());
    names_before_start_[managed_id] = std::move(name);
    return;
  }
  const auto known = by_ns_id_.find(ns_id);
  profile::Thread* thread = known != by_ns_id_.end() ? builder_.find_thread(known->second.key) : nullptr;
  if (thread == nullptr) return;
  thread->name = std::move(name);
  known->second.fully_named = true;
}

void ThreadRoster::end(Entry& entry, int64_t time_ns, bool exact) {
  if (entry.ended_ns != 0) return;
  entry.ended_ns = time_ns;
  endings_.push_back({entry.key, time_ns, exact});
}

std::vector<ThreadRoster::Ending> ThreadRoster::end_all(int64_t time_ns) {
  for (auto& [ns_id, entry] : by_ns_id_) end(entry, entry.missing ? entry.last_seen_ns : time_ns, false);
  return take_endings();
}

}  // namespace hotprobe::dotnet::clr
