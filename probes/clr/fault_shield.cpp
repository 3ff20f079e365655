#include "clr/fault_shield.h"

#include <csignal>

#include "clr/os.h"
#include "clr/thread_table.h"
#include "probe_arch/signal_context.h"

namespace hotprobe::probe::fault_shield {
namespace {

// Nothing sends SIGSTKFLT. It tells our blocking from the process's own.
constexpr uint64_t kShielded = signal_bit(SIGPROF) | signal_bit(SIGSTKFLT);

constinit bool raised = false;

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

}  // namespace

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
  if (!raised) return;
  raised = false;
  set_mask(false);
  const int64_t end_ns = now_ns() + kSecond;
  for (const thread_table::Entry& entry : thread_table::entries()) {
    if (entry.thread == 0) continue;
    wait_until(end_ns - now_ns(), [&] { return !is_shielded(signal_state(entry.thread).blocked); });
  }
}

}  // namespace hotprobe::probe::fault_shield
