#include "dotnet/events/stream_threads.h"

#include <algorithm>

#include "base/clock.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kMaxNames = 100'000;
constexpr size_t kMaxProcesses = 4096;
constexpr size_t kLongestName = 256;
constexpr int64_t kSilenceNs = 60 * kSecond;

}  // namespace

StreamThreads::Known& StreamThreads::find(uint32_t process, uint64_t thread, int64_t time_ns) {
  const profile::ThreadId id{thread, process};
  Known* known = registry_.find(id);
  if (known == nullptr && shared_) known = registry_.borrow(id);
  if (known == nullptr && registry_.is_full()) return overflow_ = {};
  if (known == nullptr) known = registry_.add(id, describe(id, time_ns), {});
  known->last_seen_ns = std::max(known->last_seen_ns, time_ns);
  return *known;
}

profile::Thread StreamThreads::describe(profile::ThreadId id, int64_t time_ns) {
  const auto [number, pid] = id;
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
  return thread;
}

void StreamThreads::name(uint32_t process, uint64_t thread, std::string_view name) {
  if (names_.size() < kMaxNames) names_[{thread, process}] = name.substr(0, kLongestName);
}

void StreamThreads::after_flush(int64_t now_ns) {
  for (auto& [id, known] : registry_.entries()) {
    known.last_entry = SIZE_MAX;
    if (survey_ != nullptr) continue;
    const bool taken_over = shared_ && builder_.thread_with_ns_id(id.thread) != known.key;
    if (taken_over || now_ns - known.last_seen_ns >= kSilenceNs)
      registry_.end(known, known.last_seen_ns, false);
  }
  registry_.pass_on_endings();
  // Another source may end the threads that it has lent, and their ids may be used again.
  if (survey_ == nullptr)
    registry_.forget_if([](const Known& known) { return known.is_borrowed || known.ended_ns != 0; });
}

void StreamThreads::end_vanished(uint64_t last_tick) {
  for (auto& [id, known] : registry_.entries()) {
    if (known.last_tick != 0 && known.last_tick + 1 < last_tick)
      registry_.end(known, std::max(known.covered_ns, known.last_seen_ns), false);
  }
}

}  // namespace hotprobe::dotnet::events
