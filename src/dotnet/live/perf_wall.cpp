#include "dotnet/live/perf_wall.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "target/threads.h"

namespace hotprobe::dotnet::live {
namespace {

using profile::ThreadState;

constexpr uint64_t kMaxStackBytes = 1 << 20;
constexpr int64_t kTurnNs = 5 * kMillisecond;
constexpr int kAttempts = 4;
// A thread that has woken and waits for a core has not run either. That is worth asking only of busy ones.
constexpr int64_t kBusyCpuNs = 100 * kMicrosecond;
constexpr int64_t kBusyForNs = 5 * kSecond;

}  // namespace

Result<PerfWall> PerfWall::open(const target::Process& process) {
  Fd memory(openat(process.folder(), "mem", O_RDONLY | O_CLOEXEC));
  if (!memory) return wrap(process.explain_unreadable_memory(errno).error(), "wall time");
  if (!target::read_run_times(process, process.pid()))
    return fail("wall time needs /proc/PID/schedstat, which this kernel or sandbox does not provide");
  return PerfWall(process, std::move(memory));
}

PerfWall::Look PerfWall::look(size_t most_bytes) {
  if (still_to_look_at_.empty()) {
    still_to_look_at_ = target::list_task_ids(*process_);
    std::ranges::sort(still_to_look_at_);
    std::erase_if(threads_, [&](const auto& entry) {
      return !std::ranges::binary_search(still_to_look_at_, entry.first);
    });
    maps_.reset();
  }
  Look look;
  size_t bytes = 0;
  for (const Deadline deadline = Deadline::after(kTurnNs);
       !still_to_look_at_.empty() && bytes < most_bytes && !deadline.passed(); still_to_look_at_.pop_back()) {
    const size_t before = look.changes.size();
    look_at(still_to_look_at_.back(), look);
    if (look.changes.size() > before) bytes += look.changes.back().stack.size();
  }
  look.is_complete = still_to_look_at_.empty();
  return look;
}

void PerfWall::look_at(uint32_t tid, Look& look) {
  LastSeen& last = threads_[tid];
  auto times = target::read_run_times(*process_, tid);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!times) return;
    const bool is_new = last.state == ThreadState::unknown;
    const bool has_run = is_new || *times != last.times;
    const int64_t now_ns = monotonic_ns();
    if (!has_run && last.state == ThreadState::waiting && now_ns > last.busy_until_ns) return;
    const auto position = target::read_position(*process_, tid);
    if (!position || (position->blocked && position->sp == 0)) return;

    Sighting sighting{tid, ThreadState::waiting, has_run, *position};
    if (!position->blocked) {
      sighting.state = has_run ? running_or_runnable(*times, last) : ThreadState::runnable;
    } else if (has_run || last.state != ThreadState::waiting) {
      sighting.stack = copy_stack(position->sp, last);
      const auto before = std::exchange(times, target::read_run_times(*process_, tid));
      if (times != before) continue;
    }
    if (!is_new && times->cpu_ns - last.times.cpu_ns > kBusyCpuNs) last.busy_until_ns = now_ns + kBusyForNs;
    last.times = *times;
    if (std::exchange(last.state, sighting.state) != sighting.state || has_run)
      look.changes.push_back(std::move(sighting));
    return;
  }
  ++look.missed_threads;
}

// /proc does not tell the two apart at any one moment, but it does tell their shares.
ThreadState PerfWall::running_or_runnable(const target::RunTimes& now, const LastSeen& last) {
  const int64_t cpu_ns = std::max<int64_t>(1, now.cpu_ns - last.times.cpu_ns);
  const int64_t runnable_ns = std::max<int64_t>(0, now.runnable_ns - last.times.runnable_ns);
  const int64_t drawn_ns = std::uniform_int_distribution<int64_t>(1, cpu_ns + runnable_ns)(random_);
  return drawn_ns <= cpu_ns ? ThreadState::running : ThreadState::runnable;
}

// Guard pages make each stack a mapping of its own.
std::string PerfWall::copy_stack(uint64_t sp, LastSeen& last) {
  if (sp >= last.stack_end) {
    if (!maps_) maps_ = process_->maps().value_or(std::vector<target::Mapping>());
    const auto mapping = std::ranges::upper_bound(*maps_, sp, {}, &target::Mapping::end);
    last.stack_end = mapping != maps_->end() ? mapping->end : sp;
  }
  std::string stack(std::min(last.stack_end - sp, kMaxStackBytes), '\0');
  stack.resize(
      std::max<ssize_t>(0, pread(memory_.get(), stack.data(), stack.size(), static_cast<off_t>(sp))));
  return stack;
}

}  // namespace hotprobe::dotnet::live
