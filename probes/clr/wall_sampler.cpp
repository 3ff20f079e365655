#include "clr/wall_sampler.h"

#include <bit>

#include "clr/lock_call.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/thread_names.h"
#include "clr/thread_table.h"

namespace hotprobe::probe::wall_sampler {
namespace {

// More threads are walked in several pauses, so that none grows with the size of the process.
constexpr size_t kThreadsPerPause = 128;
// A collection holds the runtime for a moment; a longer one costs this look.
constexpr int64_t kSuspendPatienceNs = 20 * kMillisecond;

// The thread pool's own spin-waits are over well within this.
constexpr int64_t kSpinPatienceNs = 100 * kMillisecond;
// After one pause this long, whatever caused it, there is no other.
constexpr int64_t kIntolerablePauseNs = kSecond;

using Restraint = wire::WallTick::Restraint;

struct LastSeen {
  int64_t cpu_ns;
  uint32_t occupant;
  bool running;
  bool named;
  bool walked;
};

struct Candidate {
  size_t index;
  uint32_t thread;
  ThreadId managed_id;
  LastSeen seen;
};

struct Walk {
  uint32_t count;
  bool truncated;
  std::array<uint64_t, wire::kMaxStackFrames> addresses;
};

constinit std::array<LastSeen, thread_table::kCapacity> last_seen{};
constinit std::array<Candidate, kThreadsPerPause> candidates{};
constinit Walk walk{};
constinit int64_t previous_tick_ns = 0;
constinit int64_t spinning_since_ns = 0;
constinit Hazards known_hazards{};
constinit std::atomic<uint32_t> own_thread = 0;
constinit std::atomic<bool> other_suspends = false;
constinit bool paused_too_long = false;

// Runnable counts as running: a thread that waits for a CPU is not waiting for its work.
bool is_running(uint32_t thread, int64_t used_ns, int64_t elapsed_ns) {
  std::array<char, 96> stat;
  const char* name_end =
      read_thread_file(thread, "stat", stat.data(), stat.size()) ? std::strrchr(stat.data(), ')') : nullptr;
  return name_end != nullptr ? name_end[2] == 'R' : used_ns * 2 > elapsed_ns;
}

bool may_be_spinning(const thread_table::Entry& entry, const LastSeen& seen) {
  if (!known_hazards.sees_spin_waits) return seen.running || cpu_time_ns(entry.thread) != seen.cpu_ns;
  const uint8_t history = entry.spin_history;
  // Now and then a sample finds a spinning thread between two waits.
  return (history & 0b001) != 0 || (history & 0b110) == 0b110 || std::popcount(history) >= 5;
}

bool has_spinner() {
  const std::span entries = thread_table::entries();
  for (size_t index = 0; index < entries.size(); ++index) {
    thread_table::Entry& entry = entries[index];
    if (entry.managed_id == 0 || !may_be_spinning(entry, last_seen[index])) continue;
    if (is_running(entry.thread, 1, 0) && cpu_time_ns(entry.thread) >= 0) return true;
    entry.spin_history = 0;
  }
  return false;
}

Restraint lasting_restraint() {
  if (known_hazards.fragile_pauses && (known_hazards.other_walker || other_suspends))
    return Restraint::other_profiler;
  return paused_too_long ? Restraint::long_pause : Restraint::none;
}

HResult collect_frame(FunctionId function, uint64_t ip, uint64_t /*frame_info*/, uint32_t /*context_bytes*/,
                      void* /*context*/, void* /*data*/) {
  if (function == 0) return kOk;  // a run of native frames
  walk.truncated = walk.count == walk.addresses.size();
  if (walk.truncated) return kFailed;
  walk.addresses[walk.count++] = ip;
  return kOk;
}

// With frames in the walk, the runtime is suspended and the code is on a stack, so its page is mapped.
bool waits_for_lock(const Candidate& candidate) {
  if (walk.count == 0 || candidate.seen.running || walk.addresses[0] < kPageBytes) return false;
  const size_t in_page = walk.addresses[0] % kPageBytes;
  const size_t size = in_page < kLockCallBytes ? in_page : kLockCallBytes;
  return ends_with_lock_call({reinterpret_cast<const uint8_t*>(walk.addresses[0] - size), size});
}

bool report(const Candidate& candidate, int64_t time_ns) {
  const wire::WallStack record{time_ns,        candidate.thread,       candidate.seen.running,
                               walk.truncated, !candidate.seen.walked, waits_for_lock(candidate)};
  if (!output::write(record, walk.addresses.data(), walk.count * sizeof(uint64_t))) return false;
  last_seen[candidate.index] = candidate.seen;
  return true;
}

// Runs while the runtime is suspended. That keeps a thread that is still in the table from being freed.
bool walk_thread(Runtime& runtime, Candidate& candidate, int64_t time_ns) {
  const thread_table::Entry& entry = thread_table::entries()[candidate.index];
  if (entry.managed_id != candidate.managed_id || entry.occupant != candidate.seen.occupant) return true;
  walk.count = 0;
  walk.truncated = false;
  const HResult result = runtime.walk_stack(candidate.managed_id, collect_frame, nullptr);
  const bool has_no_managed_frame = result == kFailed && walk.count == 0;
  if (result != kOk && !walk.truncated && !has_no_managed_frame) return false;
  if (!candidate.seen.named)
    candidate.seen.named = thread_names::report(runtime, candidate.managed_id, candidate.thread);
  return report(candidate, time_ns);
}

void walk_threads(Runtime& runtime, std::span<Candidate> batch, wire::WallTick& summary) {
  int64_t pause_start_ns = 0;
  const bool suspended = wait_until(kSuspendPatienceNs, [&] {
    pause_start_ns = now_ns();
    return runtime.suspend() == kOk;
  });
  if (!suspended) {
    summary.missed_threads += batch.size();
    return;
  }
  for (Candidate& candidate : batch) {
    if (!walk_thread(runtime, candidate, summary.time_ns)) ++summary.missed_threads;
  }
  // Taken before resuming: the threads that wake up may keep this one off the CPU.
  const int64_t pause_ns = now_ns() - pause_start_ns;
  runtime.resume();
  summary.pause_ns += pause_ns;
  paused_too_long = paused_too_long || pause_ns > kIntolerablePauseNs;
  if (pause_ns > summary.longest_pause_ns) summary.longest_pause_ns = pause_ns;
}

}  // namespace

// The entries of last_seen expire by themselves: the table gives each occupant a new number.
void reset(Hazards hazards) {
  previous_tick_ns = now_ns();
  spinning_since_ns = 0;
  known_hazards = hazards;
  own_thread = current_thread();
  other_suspends = false;
  paused_too_long = false;
}

void profiler_suspends() {
  if (current_thread() != own_thread) other_suspends = true;
}

bool tick(Runtime& runtime) {
  wire::WallTick summary{.time_ns = now_ns(), .restraint = lasting_restraint()};
  if (summary.restraint == Restraint::none && known_hazards.fragile_pauses && has_spinner()) {
    if (spinning_since_ns == 0) spinning_since_ns = summary.time_ns;
    if (summary.time_ns - spinning_since_ns < kSpinPatienceNs) return false;
    summary.restraint = Restraint::spinner;
  } else {
    spinning_since_ns = 0;
  }

  const int64_t elapsed_ns = summary.time_ns - previous_tick_ns + 1;
  int64_t managed_used_ns = 0;
  size_t waiting = 0;
  const std::span entries = thread_table::entries();
  for (size_t index = 0; index < entries.size(); ++index) {
    const uint32_t occupant = entries[index].occupant;
    Candidate candidate{index, entries[index].thread, entries[index].managed_id};
    const int64_t cpu_ns = candidate.thread != 0 ? cpu_time_ns(candidate.thread) : -1;
    const LastSeen before = last_seen[index].occupant == occupant ? last_seen[index] : LastSeen{.cpu_ns = -1};
    const bool walkable = candidate.managed_id == 0 || summary.restraint == Restraint::none;
    if (cpu_ns < 0 || (cpu_ns == before.cpu_ns && !before.running && (before.walked || !walkable))) continue;

    const int64_t used_ns = before.cpu_ns < 0 ? 0 : cpu_ns - before.cpu_ns;
    const bool running = is_running(candidate.thread, used_ns, elapsed_ns);
    candidate.seen = {cpu_ns, occupant, running, before.named, walkable};
    if (candidate.managed_id == 0 || !walkable) {
      walk.count = 0;
      walk.truncated = false;
      report(candidate, summary.time_ns);
      continue;
    }
    managed_used_ns += before.cpu_ns < 0 && running ? elapsed_ns : used_ns;
    if (waiting == candidates.size()) {
      walk_threads(runtime, candidates, summary);
      waiting = 0;
      sleep_ns(kMillisecond);
    }
    candidates[waiting++] = candidate;
  }
  if (waiting > 0) walk_threads(runtime, {candidates.data(), waiting}, summary);
  previous_tick_ns = summary.time_ns;
  summary.busy_millicores = managed_used_ns * 1000 / elapsed_ns;
  output::write(summary);
  return true;
}

}  // namespace hotprobe::probe::wall_sampler
