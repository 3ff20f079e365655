#include "clr/fault_shield.h"

#include <linux/futex.h>

#include <array>
#include <bit>
#include <csignal>
#include <cstring>
#include <utility>

#include "clr/call_restart.h"
#include "clr/managed_thread.h"
#include "clr/os.h"
#include "clr/scheduler.h"
#include "clr/thread_table.h"
#include "probe_arch/signal_context.h"

namespace hotprobe::probe::fault_shield {
namespace {

// Nothing sends SIGSTKFLT. It tells our blocking from the process's own.
constexpr uint64_t kShielded = signal_bit(SIGPROF) | signal_bit(SIGSTKFLT);

using Sender = thread_table::SignalValue::Sender;
// The first real-time signal, under glibc and under musl.
constexpr std::array kActivationSignals{34, 35};

constinit bool raised = false;
constinit bool nudges = false;
constinit long process = 0;
constinit int activation = 0;  // once our handler stands before the runtime's
constinit struct sigaction runtimes_action{};

bool is_shielded(uint64_t blocked) {
  const bool blocks_everything = (blocked & signal_bit(SIGWINCH)) != 0;
  return (blocked & kShielded) == kShielded && !blocks_everything;
}

// False if it was so already.
bool set_mask(bool shielded) {
  struct sigaction action{};
  if (sigaction(SIGSEGV, nullptr, &action) != 0 || (sigismember(&action.sa_mask, SIGPROF) == 1) == shielded)
    return false;
  for (const int signal : {SIGPROF, SIGSTKFLT}) (shielded ? sigaddset : sigdelset)(&action.sa_mask, signal);
  return sigaction(SIGSEGV, &action, nullptr) == 0;
}

// The runtime unblocks SIGSEGV once it has read all that it needs of the alternate stack.
[[gnu::noinline]] void take_nudge(siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const auto value = std::bit_cast<thread_table::SignalValue>(info->si_value);
  uint64_t blocked = 0;
  std::memcpy(&blocked, &context.uc_sigmask, sizeof blocked);
  if ((blocked & signal_bit(SIGSEGV)) != 0) {
    if (value.entry < thread_table::entries().size())
      thread_table::entries()[value.entry].was_found_in_fault = true;
  } else if (is_shielded(blocked)) {
    blocked &= ~kShielded;
    std::memcpy(&context.uc_sigmask, &blocked, sizeof blocked);
  }
  // A restart would begin a relative time-out anew. Only musl has those on futexes, and it retries by itself.
  const bool may_restart =
      value.sender == Sender::look || (second_argument_of(context) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  if (may_restart && call_restart::has_failed(context)) call_restart::restart(context);
}

// Both are tail calls, so a thread that the runtime suspends has no frame of ours.
void handle_activation(int signal, siginfo_t* info, void* context) {
  if (info->si_code == SI_TIMER) return take_nudge(info, context);
  runtimes_action.sa_sigaction(signal, info, context);
}

// Only once it is needed, so most processes keep their handler.
bool has_nudge_handler() {
  struct sigaction fault{};
  if (!nudges || sigaction(SIGSEGV, nullptr, &fault) != 0) return false;
  for (const int signal : kActivationSignals) {
    struct sigaction action{};
    if (sigismember(&fault.sa_mask, signal) != 1 || sigaction(signal, nullptr, &action) != 0 ||
        (action.sa_flags & (SA_SIGINFO | SA_ONSTACK)) != SA_SIGINFO)
      continue;
    if (activation != 0) return action.sa_sigaction == handle_activation;
    runtimes_action = action;
    action.sa_sigaction = handle_activation;
    if (sigaction(signal, &action, nullptr) == 0) activation = signal;
    return activation != 0;
  }
  return false;
}

void send_nudge(const thread_table::Entry& entry, Sender sender) {
  siginfo_t info{};
  info.si_signo = activation;
  info.si_code = SI_TIMER;  // which exec discards
  info.si_value = std::bit_cast<sigval>(
      thread_table::SignalValue{entry.thread, static_cast<uint16_t>(thread_table::index_of(entry)), sender});
  system_call(SYS_rt_tgsigqueueinfo, process, entry.thread.load(), activation, &info);
}

// An idle thread too: whoever waits on a futex must expect to be woken for nothing.
void nudge_at_the_end(const thread_table::Entry& entry) {
  const thread_table::Hold hold(entry);
  if (hold.id() == 0 || !has_nudge_handler()) return;
  if (scheduler::position_of(entry.thread).is_on_futex) return send_nudge(entry, Sender::farewell);
  if (managed_thread::knows_layout()) nudge(entry, hold.id());
}

// A nudge that is still pending goes to the runtime, which finds nothing to do.
void end_nudges() {
  nudges = false;
  if (activation == 0 || was_replaced()) return;
  const int signal = std::exchange(activation, 0);
  sigaction(signal, &runtimes_action, nullptr);
  for (const thread_table::Entry& entry : thread_table::entries()) {
    if (entry.thread == 0) continue;
    wait_until(10 * kSecond, [&] {
      const uint64_t blocked = signal_state(entry.thread).blocked;
      return (blocked & signal_bit(signal)) == 0 || (blocked & signal_bit(SIGWINCH)) != 0;
    });
  }
}

}  // namespace

void begin_nudges() {
  process = system_call(SYS_getpid);
  nudges = true;
}

bool was_replaced() {
  struct sigaction current{};
  return activation != 0 && sigaction(activation, nullptr, &current) == 0 &&
         current.sa_sigaction != handle_activation;
}

void nudge(const thread_table::Entry& entry, ThreadId id) {
  // A thread that only waits for a core leaves signals unserved too, and may have little stack left.
  if (nudges && is_shielded(signal_state(entry.thread).blocked) && has_nudge_handler() &&
      managed_thread::is_in_managed_code(id))
    send_nudge(entry, Sender::look);
}

void raise() {
  if (set_mask(true)) raised = true;
}

HResult exception_thrown() {
  uint64_t blocked = 0;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  if (is_shielded(blocked))
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kShielded, nullptr, sizeof kShielded);
  return kOk;
}

bool held_back(const ucontext_t& context) {
  return second_argument_of(context) == reinterpret_cast<uint64_t>(&kShielded);
}

void lower() {
  if (!std::exchange(raised, false)) return end_nudges();
  set_mask(false);
  const int64_t end_ns = now_ns() + kSecond;
  for (const thread_table::Entry& entry : thread_table::entries()) {
    if (entry.thread == 0) continue;
    wait_until(end_ns - now_ns(), [&] {
      if (!is_shielded(signal_state(entry.thread).blocked)) return true;
      nudge_at_the_end(entry);
      return false;
    });
  }
  end_nudges();
}

}  // namespace hotprobe::probe::fault_shield
