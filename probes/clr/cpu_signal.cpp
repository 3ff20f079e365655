#include "clr/cpu_signal.h"

#include <algorithm>
#include <bit>
#include <csignal>
#include <utility>

#include "clr/call_restart.h"
#include "clr/fault_shield.h"
#include "clr/managed_thread.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/stack_copy.h"
#include "probe_arch/signal_context.h"

namespace hotprobe::probe::cpu_signal {
namespace {

using thread_table::Entry;
using thread_table::SignalValue;
using Sender = SignalValue::Sender;

// By chance, looks miss a thread for this long less than once in 3,000 times.
constexpr uint32_t kTicksUntilFallback = 8;
// Any longer, and a quota or another thread has stopped this one.
constexpr int64_t kLongestHandlerNs = 250'000;
constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

constinit struct sigaction previous_action{};
constinit bool installed = false;
constinit std::atomic<int64_t> sample_period_ns = 0;
constinit std::atomic<bool> is_looking = false;
constinit pid_t process = 0;

uint64_t end_of_stack(const Entry& entry, uint32_t thread, const ucontext_t& context) {
  const uint64_t sp = sp_of(context);
  if (sp - reinterpret_cast<uint64_t>(context.uc_stack.ss_sp) < context.uc_stack.ss_size) return 0;
  return std::cmp_equal(thread, process) ? entry.stack_end.load() : thread_pointer();
}

// The instructions around the interrupted one tell an epilogue, or a spin-wait, from other code.
void copy_code(uint64_t ip, wire::Sample& sample) {
  const uint64_t page = ip & ~(kPageBytes - 1);
  sample.code_address = std::max(page, ip - wire::kBytesBeforeIp);
  const uint64_t to_page_end = page + kPageBytes - sample.code_address;
  sample.code_bytes = to_page_end < sample.code.size() ? to_page_end : sample.code.size();
  if (!is_readable(sample.code_address, sample.code_bytes)) sample.code_bytes = 0;
  std::memcpy(sample.code.data(), reinterpret_cast<const void*>(sample.code_address), sample.code_bytes);
}

// 0 if the calling thread is in managed code.
uint64_t key_of_native_call(uint32_t thread, ThreadId id) {
  if (!is_readable(id, 32) || managed_thread::is_in_managed_code(id)) return 0;
  const uint64_t frame = managed_thread::exit_frame(id);
  managed_thread::FrameWords words{};
  if (is_readable(frame, sizeof words))
    std::memcpy(&words, reinterpret_cast<const void*>(frame), sizeof words);
  const managed_thread::NativeCall call = managed_thread::decode_native_call(frame, words);
  if (call.return_address == 0 || !is_readable(call.fp, 16))
    return managed_thread::key_of_exit(thread, words[0]);
  return managed_thread::key_of_call(call, reinterpret_cast<const uint64_t*>(call.fp)[1]);
}

void count_tick(Entry& entry, wire::Sample& sample) {
  const int64_t period_ns = sample_period_ns;
  const ThreadId id = entry.managed_id;
  const bool left_to_looks = is_looking && entry.busy && id != 0 && !entry.is_fragile;
  if (left_to_looks && ++entry.ticks_since_found <= kTicksUntilFallback) {
    sample.native_call = key_of_native_call(sample.thread, id);
    return;
  }
  const int64_t owed_ns = cpu_time_ns(sample.thread) - entry.sampled_cpu_ns - sample.cpu_ns;
  if (owed_ns <= -period_ns) return;
  sample.cpu_ns += std::max<int64_t>(1, owed_ns / period_ns) * period_ns;
  if (left_to_looks) ++output::page().samples_by_fallback;
  entry.busy = true;  // sooner than the next ranking would see it
}

// A thread with a call that cannot be restarted is left to its timer, whose signal never comes during a call.
void undo_interruption(Entry& entry, ucontext_t& context) {
  if (!call_restart::has_failed(context)) return;
  // Another signal has come too, and the interruption is as much its own.
  uint64_t pending = 0;
  uint64_t blocked = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  std::memcpy(&blocked, &context.uc_sigmask, sizeof blocked);
  if ((pending & ~blocked & ~signal_bit(SIGPROF)) != 0 || call_restart::restart(context)) return;
  entry.is_fragile = true;
  ++output::page().fragile_threads;
}

void handle(int /*signal*/, siginfo_t* info, void* raw_context) {
  if (info->si_code != SI_TIMER) return;
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const auto value = std::bit_cast<SignalValue>(info->si_value);
  if (value.sender == Sender::lesson) return call_restart::observe(context);
  const output::Visit visit;
  if (!visit || value.entry >= thread_table::entries().size()) return;
  Entry& entry = thread_table::entries()[value.entry];
  if (entry.thread != value.thread) return;

  // The kernel merges a look's signal with one that is pending, so any signal serves the requests.
  wire::Sample sample{
      .time_ns = now_ns(),
      .cpu_ns = entry.wanted_cpu_ns.exchange(0),
      .wall_time_ns = entry.wanted_wall_time_ns,
      .thread = value.thread,
      .state = entry.wanted_state.exchange(wire::ThreadState::not_asked),
      .after_fault = fault_shield::held_back(context) || entry.was_found_in_fault.exchange(false)};
  if (value.sender == Sender::timer) count_tick(entry, sample);
  if (sample.cpu_ns != 0 || sample.native_call != 0 || sample.state != wire::ThreadState::not_asked) {
    copy_registers(context, sample.registers);
    copy_code(ip_of(context), sample);
    entry.sampled_cpu_ns += sample.cpu_ns;
    StackCopy(sp_of(context), fp_of(context), end_of_stack(entry, sample.thread, context))
        .send(sample, entry.managed_id);
  }
  if (value.sender == Sender::look) undo_interruption(entry, context);
  output::page().handler_ns.fetch_add(std::min(now_ns() - sample.time_ns, kLongestHandlerNs),
                                      std::memory_order_relaxed);
}

// It passes for a timer's signal, which exec discards. Any other would stay pending, and kill the new
// program.
siginfo_t make_signal(SignalValue value) {
  siginfo_t info{};
  info.si_signo = SIGPROF;
  info.si_code = SI_TIMER;
  info.si_value = std::bit_cast<sigval>(value);
  return info;
}

void signal_self() {
  const siginfo_t info = make_signal({.sender = Sender::lesson});
  system_call(SYS_rt_tgsigqueueinfo, process, current_thread(), SIGPROF, &info);
}

bool signal_if_in_managed_code(const Entry& entry, ThreadId id) {
  const uint32_t thread = entry.thread;
  const siginfo_t info =
      make_signal({thread, static_cast<uint16_t>(thread_table::index_of(entry)), Sender::look});
  return managed_thread::is_in_managed_code(id) &&
         system_call(SYS_rt_tgsigqueueinfo, process, thread, SIGPROF, &info) == 0;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace

bool install() {
  process = static_cast<pid_t>(system_call(SYS_getpid));
  if (sigaction(SIGPROF, nullptr, &previous_action) != 0 || has_handler(previous_action)) return false;

  // The runtime gives each of its threads an alternate stack, so one near the end of its own is safe.
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  for (const int fault : kFaults) sigdelset(&action.sa_mask, fault);
  if (sigaction(SIGPROF, &action, &previous_action) != 0) return false;
  installed = !has_handler(previous_action);
  if (!installed) sigaction(SIGPROF, &previous_action, nullptr);  // another was faster
  if (installed) call_restart::learn(signal_self);
  return installed;
}

bool is_installed() {
  return installed;
}

void set_period(int64_t period_ns) {
  sample_period_ns = period_ns;
}

void set_looking(bool looking) {
  is_looking = looking;
}

void fall_back_on_timers() {
  for (Entry& entry : thread_table::entries()) entry.ticks_since_found = kTicksUntilFallback;
}

// A request that is no longer there to take back was served by a timer's signal.
bool request_cpu(Entry& entry, ThreadId id, int64_t weight_ns) {
  const int64_t earlier_ns = entry.wanted_cpu_ns.fetch_add(weight_ns);
  int64_t unserved_ns = earlier_ns + weight_ns;
  if (earlier_ns != 0) fault_shield::nudge(entry, id);
  return signal_if_in_managed_code(entry, id) ||
         !entry.wanted_cpu_ns.compare_exchange_strong(unserved_ns, earlier_ns);
}

bool request_wall(Entry& entry, ThreadId id, int64_t time_ns, wire::ThreadState state) {
  entry.wanted_wall_time_ns = time_ns;
  entry.wanted_state = state;
  return entry.is_fragile || signal_if_in_managed_code(entry, id) ||
         entry.wanted_state.exchange(wire::ThreadState::not_asked) != state;
}

bool was_replaced() {
  struct sigaction current{};
  return installed && sigaction(SIGPROF, nullptr, &current) == 0 && current.sa_sigaction != handle;
}

void remove() {
  const bool still_ours = installed && !was_replaced();
  installed = false;
  if (!still_ours) return;
  struct sigaction ignore{};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGPROF, &ignore, nullptr);
  sigaction(SIGPROF, &previous_action, nullptr);
}

// The handler's mask, which blocks SIGPROF but no fault, is in force for exactly that time.
bool is_in_handler(uint32_t thread) {
  const SignalState state = signal_state(thread);
  const auto blocks = [&](int signal) { return (state.blocked & signal_bit(signal)) != 0; };
  return blocks(SIGPROF) && blocks(SIGWINCH) && !blocks(SIGSYS) && !state.asleep;
}

}  // namespace hotprobe::probe::cpu_signal
