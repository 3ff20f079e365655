#include "dotnet/events/stream_threads.h"

#include <algorithm>

#include "base/clock.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kMaxThreads = 100'000;
constexpr size_t kMaxProcesses = 4096;
constexpr size_t kLongestName = 256;
constexpr int64_t kSilenceNs = 60 * kSecond;

}  // namespace

StreamThreads::Known& StreamThreads::find(uint32_t process, uint64_t thread, int64_t time_ns) {
  const Id id{process, thread};
  auto entry = threads_.find(id);
  if (entry == threads_.end()) {
    if (threads_.size() >= kMaxThreads) return overflow_ = {};
    Known known{.key = shared_ ? builder_.thread_with_ns_id(thread) : 0};
    known.ours = known.key == 0;
    if (known.ours) known.key = add(id, time_ns);
    entry = threads_.emplace(id, known).first;
  }
  entry->second.last_seen_ns = std::max(entry->second.last_seen_ns, time_ns);
  return entry->second;
}

profile::RecordingBuilder::ThreadKey StreamThreads::add(const Id& id, int64_t time_ns) {
  const auto [pid, number] = id;
  profile::Thread thread{.start_ns = time_ns};
  if (number <= UINT32_MAX) {
    const profile::Process& first = builder_.chunk().processes.front();
    thread.ns_id = number;
    if (first.ns_pid == 0 || first.ns_pid == first.pid) thread.os_id = number;
  } else {
    thread.name = fmt::format("thread {:#x}", number);  // MonoVM gives the pthread handle
  }
  if (const auto named = names_.find(id); named != names_.end()) thread.name = named->second;
  if (survey_ != nullptr && builder_.chunk().processes.size() < kMaxProcesses) {
    thread.process = builder_.add_process(
        {.pid = pid, .ns_pid = pid, .command = std::string(survey_->symbols.name_of(pid))});
  }
  return builder_.add_thread(std::move(thread));
}

void StreamThreads::name(uint32_t process, uint64_t thread, std::string_view name) {
  if (names_.size() < kMaxThreads) names_[{process, thread}] = name.substr(0, kLongestName);
}

void StreamThreads::after_flush(int64_t now_ns) {
  for (auto& [id, known] : threads_) known.last_entry = SIZE_MAX;
  if (survey_ != nullptr) return;
  std::erase_if(threads_, [&](const auto& entry) {
    const Known& known = entry.second;
    if (!known.ours) return true;  // its source may end it, and the id may be reused
    const bool taken_over = shared_ && builder_.thread_with_ns_id(entry.first.second) != known.key;
    if (!taken_over && now_ns - known.last_seen_ns < kSilenceNs) return false;
    builder_.end_thread(known.key, known.last_seen_ns, false);
    return true;
  });
}

void StreamThreads::end_vanished(uint64_t last_tick) {
  for (const auto& [id, known] : threads_) {
    if (known.ours && known.last_tick != 0 && known.last_tick + 1 < last_tick)
      builder_.end_thread(known.key, std::max(known.covered_ns, known.last_seen_ns), false);
  }
}

}  // namespace hotprobe::dotnet::events
