#include "clr/busy_threads.h"

#include "clr/os.h"
#include "clr/thread_table.h"

namespace hotprobe::probe::busy_threads {
namespace {

constexpr int64_t kLeastShareDivisor = 1000;
constexpr size_t kMaxBusy = 256;
// So that a job which runs every few seconds stays busy between its runs.
constexpr int64_t kMemoryNs = 5 * kSecond;
constexpr int64_t kTooYoungToJudgeNs = 50 * kMillisecond;

struct History {
  uint32_t occupant;
  int64_t time_ns;
  int64_t cpu_ns;
  int64_t busy_until_ns;
};

constinit std::array<History, thread_table::kCapacity> histories{};
constinit int64_t share_divisor = 0;
constinit int64_t last_birth_ns = 0;

}  // namespace

// The histories expire by themselves: the table gives each occupant a new number.
void reset() {
  share_divisor = kLeastShareDivisor;
  last_birth_ns = 0;
}

bool rank(int64_t time_ns) {
  size_t above_share = 0;
  size_t busy = 0;
  for (thread_table::Entry& entry : thread_table::entries()) {
    History& history = histories[thread_table::index_of(entry)];
    if (const uint32_t occupant = entry.occupant; history.occupant != occupant) {
      history = {occupant, entry.added_ns, entry.sampled_cpu_ns, 0};
      last_birth_ns = time_ns;
    }
    const uint32_t thread = entry.thread;
    const int64_t elapsed_ns = time_ns - history.time_ns;
    if (thread == 0 || elapsed_ns < kTooYoungToJudgeNs) continue;
    const int64_t cpu_ns = cpu_time_ns(thread);
    if ((cpu_ns - history.cpu_ns) * share_divisor >= elapsed_ns) {
      history.busy_until_ns = time_ns + kMemoryNs;
      ++above_share;
    }
    history.time_ns = time_ns;
    history.cpu_ns = cpu_ns;
    entry.busy = history.busy_until_ns > time_ns;
    if (entry.busy) ++busy;
  }
  if (above_share > kMaxBusy && share_divisor > 1) share_divisor /= 2;
  if (above_share < kMaxBusy / 4 && share_divisor * 2 <= kLeastShareDivisor) share_divisor *= 2;
  return busy > 0 || time_ns - last_birth_ns < kMemoryNs;
}

}  // namespace hotprobe::probe::busy_threads
