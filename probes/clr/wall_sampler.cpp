#include "clr/wall_sampler.h"

#include "clr/cpu_signal.h"
#include "clr/fault_shield.h"
#include "clr/managed_thread.h"
#include "clr/object_copy.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/pauses.h"
#include "clr/still_stack.h"

namespace hotprobe::probe::wall_sampler {
namespace {

using wire::Origin;
using State = wire::ThreadState;

constexpr int64_t kTurnNs = kMillisecond;
constexpr int kAttempts = 8;
// Longer than any wait for a core that the scheduler imposes on us: the whole process was held back.
constexpr int64_t kHeldBackNs = 10 * kMillisecond;

struct LastSeen {
  uint32_t occupant;
  State state;
  int64_t time_ns;
  int64_t cpu_ns;
  bool is_wanted_again;
};

constinit std::array<LastSeen, thread_table::kCapacity> last_seen{};
constinit size_t next_index = 0;
constinit uint32_t missed_threads = 0;
constinit uint32_t locks_version = 0;

bool send_without_stack(wire::Sample sample, Origin origin) {
  sample.origin = origin;
  output::write(sample);
  return true;
}

bool send_stack(thread_table::Entry& entry, const scheduler::Position& position, int64_t cpu_ns,
                const wire::Sample& sample) {
  const thread_table::Hold hold(entry);
  const ThreadId id = hold.id();
  if (id == 0) return send_without_stack(sample, Origin::native_thread);
  // The record of a P/Invoke needs no unwinding through the C library, which musl has no tables for.
  if (position.sp != 0 && !still_stack::is_in_native_call(id))
    return still_stack::send_blocked(entry, position, cpu_ns, sample);
  if (!managed_thread::knows_layout()) return send_without_stack(sample, Origin::unreachable);
  if (!managed_thread::is_in_managed_code(id)) return still_stack::send_from_native_call(entry, id, sample);
  // The last signal has not been served, although the thread has run: it blocks SIGPROF.
  const bool is_deaf = entry.wanted_state != State::not_asked;
  if (is_deaf) entry.wanted_wall_time_ns = sample.wall_time_ns;
  if (is_deaf && !position.blocked) fault_shield::nudge(entry, id);
  if (is_deaf || !cpu_signal::is_installed()) return send_without_stack(sample, Origin::unreachable);
  // It is running, so the next look comes back to it.
  if (!position.blocked && cpu_ns < entry.safe_from_cpu_ns) return true;
  return !position.blocked && cpu_signal::request_wall(entry, id, sample.wall_time_ns, sample.state);
}

State state_of(uint32_t thread, const scheduler::Position& position, int64_t cpu_ns, bool has_run,
               scheduler::Wakeup& wakeup) {
  if (position.blocked) return State::asleep;
  const bool running = scheduler::is_on_core(thread, cpu_ns) || (has_run && wakeup.has_displaced(thread));
  return running ? State::running : State::runnable;
}

// A quota holds back the probe's thread along with all others, so no look falls into that time.
void report_time_held_back(uint32_t thread, const LastSeen& last, int64_t cpu_ns, int64_t time_ns) {
  const int64_t stopped_ns = last.time_ns + (cpu_ns - last.cpu_ns);
  if (last.state != State::running || stopped_ns >= time_ns) return;
  send_without_stack(
      {.time_ns = time_ns, .wall_time_ns = stopped_ns, .thread = thread, .state = State::runnable},
      Origin::unchanged);
}

void look_at(thread_table::Entry& entry, LastSeen& last, scheduler::Wakeup& wakeup, bool held_back) {
  const uint32_t thread = entry.thread;
  if (const uint32_t occupant = entry.occupant; last.occupant != occupant)
    last = {.occupant = occupant, .cpu_ns = -1};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const int64_t cpu_ns = thread != 0 ? cpu_time_ns(thread) : -1;
    const bool has_run = cpu_ns != last.cpu_ns || last.is_wanted_again;
    const uint64_t edges_before = pauses::edges();
    // A thread that has woken and waits for a core has not run either. That is worth asking only of busy
    // ones.
    if (cpu_ns < 0 || (!has_run && last.state == State::asleep && !entry.busy)) return;

    const scheduler::Position position = scheduler::position_of(thread);
    const State state = state_of(thread, position, cpu_ns, has_run, wakeup);
    const int64_t time_ns = now_ns();
    const wire::Sample sample{.time_ns = time_ns, .wall_time_ns = time_ns, .thread = thread, .state = state};
    if (held_back && attempt == 0 && state != State::asleep)
      report_time_held_back(thread, last, cpu_ns, time_ns);
    if (!has_run && state != State::running) {
      if (state != last.state) send_without_stack(sample, Origin::unchanged);
    } else if (!send_stack(entry, position, cpu_ns, sample)) {
      continue;
    }
    // Its objects may have been on the move, and it could sleep for long with the wrong ones.
    last = {last.occupant, state, time_ns, cpu_ns,
            has_run && ObjectCopy::is_wanted() && !pauses::none_since(edges_before)};
    return;
  }
  ++missed_threads;
}

void want_new_holders() {
  const wire::CopyPlan& plan = output::copy_plan();
  if (plan.locks_version == locks_version) return;
  locks_version = plan.locks_version;
  for (const thread_table::Entry& entry : thread_table::entries()) {
    if (std::ranges::count(plan.first_holders, entry.thread.load()) > 0)
      last_seen[thread_table::index_of(entry)].is_wanted_again = true;
  }
}

}  // namespace

// The entries of last_seen expire by themselves: the table gives each occupant a new number.
void reset() {
  next_index = 0;
  missed_threads = 0;
}

bool look(int64_t due_ns) {
  const int64_t start_ns = now_ns();
  scheduler::Wakeup wakeup(due_ns);
  want_new_holders();
  for (; next_index < thread_table::entries().size(); ++next_index) {
    if (output::is_half_full() || now_ns() - start_ns > kTurnNs) return false;
    look_at(thread_table::entries()[next_index], last_seen[next_index], wakeup,
            start_ns - due_ns > kHeldBackNs);
  }
  output::write(wire::WallTick{now_ns(), missed_threads});
  reset();
  return true;
}

}  // namespace hotprobe::probe::wall_sampler
