#include "clr/cpu_sampler.h"

#include <algorithm>

#include "clr/cpu_signal.h"
#include "clr/managed_thread.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/still_stack.h"

namespace hotprobe::probe::cpu_sampler {
namespace {

// Any later, and it is the scheduler that has chosen the moment.
constexpr int64_t kLatestLookNs = 300'000;
constexpr int kAttempts = 4;
// Where a thread's samples stray from its CPU clock, some are left out or count double, so that the
// difference is made up over about this many; or over fewer, where that would take too long.
constexpr int64_t kRepayingSamples = 8;
constexpr int64_t kLongestRepayingNs = 2'000'000'000;
constexpr int64_t kMaxPeriodsInSample = 5;
constexpr int64_t kUnsampledPeriods = 16;

struct LastLook {
  uint32_t occupant;
  int64_t cpu_ns;
  // A running mean, so that a sample's weight cannot depend on where in its work the thread is found.
  int64_t owed_ns;
};
constinit std::array<LastLook, thread_table::kCapacity> last_looks{};

// A signal would make a blocking call fail, so a thread in native code gets none.
void sample(thread_table::Entry& entry, uint32_t thread, int64_t weight_ns) {
  const thread_table::Hold hold(entry);
  for (int attempt = 0; attempt < kAttempts && hold.id() != 0; ++attempt) {
    if (cpu_signal::request_cpu(entry, hold.id(), weight_ns)) return;
    if (still_stack::send_from_native_call(entry, hold.id(),
                                           {.time_ns = now_ns(), .cpu_ns = weight_ns, .thread = thread})) {
      entry.sampled_cpu_ns += weight_ns;
      return;
    }
  }
}

int64_t repaying_samples(int64_t period_ns) {
  return std::clamp<int64_t>(kLongestRepayingNs / period_ns, 2, kRepayingSamples);
}

int64_t draw_weight_ns(int64_t owed_ns, int64_t period_ns) {
  const int64_t slack_ns = repaying_samples(period_ns) * period_ns / 4;
  const int64_t beyond_slack_ns = owed_ns - std::clamp(owed_ns, -slack_ns, slack_ns);
  const int64_t mean_ns = period_ns + beyond_slack_ns / repaying_samples(period_ns);
  // Whole periods are far cheaper to store.
  return std::clamp<int64_t>((mean_ns + random_up_to(period_ns) - 1) / period_ns, 0, kMaxPeriodsInSample) *
         period_ns;
}

void found_running(thread_table::Entry& entry, uint32_t thread, LastLook& last, int64_t period_ns) {
  entry.ticks_since_found = 0;
  const int64_t weight_ns = draw_weight_ns(last.owed_ns, period_ns);
  const int64_t owed_ns = last.cpu_ns - entry.sampled_cpu_ns - entry.wanted_cpu_ns - weight_ns;
  last.owed_ns += (owed_ns - last.owed_ns) / repaying_samples(period_ns);
  if (weight_ns > 0 && last.cpu_ns >= entry.safe_from_cpu_ns) sample(entry, thread, weight_ns);
}

}  // namespace

void look(int64_t due_ns, int64_t period_ns) {
  scheduler::Wakeup wakeup(due_ns);
  const bool is_on_time = wakeup.delay_ns() <= kLatestLookNs;
  // A thread that we have displaced stays as it is, so the costly search for it comes last.
  std::array<uint16_t, 64> stopped{};
  size_t stopped_count = 0;
  for (thread_table::Entry& entry : thread_table::entries()) {
    const uint32_t thread = entry.thread;
    if (!entry.busy || entry.is_fragile || entry.managed_id == 0 || thread == 0) continue;
    const size_t index = thread_table::index_of(entry);
    LastLook& last = last_looks[index];
    if (const uint32_t occupant = entry.occupant; last.occupant != occupant)
      last = {occupant, entry.sampled_cpu_ns, 0};
    const int64_t cpu_ns = cpu_time_ns(thread);
    if (cpu_ns <= last.cpu_ns) continue;
    last.cpu_ns = cpu_ns;
    if (scheduler::is_on_core(thread, cpu_ns)) {
      if (is_on_time) found_running(entry, thread, last, period_ns);
    } else if (stopped_count < stopped.size()) {
      stopped[stopped_count++] = index;
    }
  }
  for (const uint16_t index : std::span(stopped).first(stopped_count)) {
    thread_table::Entry& entry = thread_table::entries()[index];
    const uint32_t thread = entry.thread;
    if (entry.occupant == last_looks[index].occupant && wakeup.has_displaced(thread))
      return found_running(entry, thread, last_looks[index], period_ns);
  }
}

void settle(int64_t period_ns) {
  for (thread_table::Entry& entry : thread_table::entries()) {
    const uint32_t thread = entry.thread;
    if (thread == 0 || !entry.busy) continue;
    const uint32_t occupant = entry.occupant;
    const int64_t periods = (cpu_time_ns(thread) - entry.sampled_cpu_ns) / period_ns;
    // Looks make up for what they have missed, if they find the thread at all.
    const int64_t least =
        kUnsampledPeriods + (entry.managed_id != 0 ? kRepayingSamples * kMaxPeriodsInSample : 0);
    if (periods < least || entry.occupant != occupant) continue;
    entry.wanted_cpu_ns = 0;
    entry.sampled_cpu_ns += periods * period_ns;
    output::write(wire::Sample{.time_ns = now_ns(),
                               .cpu_ns = periods * period_ns,
                               .thread = thread,
                               .origin = wire::Origin::unsampled});
  }
}

}  // namespace hotprobe::probe::cpu_sampler
