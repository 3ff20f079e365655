#include "clr/cpu_signal.h"

#include <ucontext.h>

#include <bit>
#include <csignal>

#include "clr/fault_shield.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/stack_copy.h"
#include "clr/thread_table.h"

namespace hotprobe::probe::cpu_signal {
namespace {

constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
constexpr std::array kDwarfOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

constinit struct sigaction previous_action{};
constinit bool installed = false;
constinit std::atomic<int64_t> sample_period_ns = 0;
constinit uint32_t main_thread = 0;
constinit uint64_t main_thread_stack_end = 0;

// glibc and musl both keep a thread's descriptor just above its stack.
uint64_t end_of_stack(uint32_t thread, const ucontext_t& context) {
  const uint64_t sp = context.uc_mcontext.gregs[REG_RSP];
  if (sp - reinterpret_cast<uint64_t>(context.uc_stack.ss_sp) < context.uc_stack.ss_size) return 0;
  if (thread == main_thread) return main_thread_stack_end;
  return reinterpret_cast<uint64_t>(__builtin_thread_pointer());
}

// The instructions around the interrupted one tell an epilogue from the rest of a method.
void copy_code(uint64_t ip, wire::CpuSample& sample) {
  const uint64_t page = ip & ~(kPageBytes - 1);
  sample.code_address = ip == page ? ip : ip - 1;
  const uint64_t to_page_end = page + kPageBytes - sample.code_address;
  sample.code_bytes = to_page_end < sample.code.size() ? to_page_end : sample.code.size();
  if (!is_readable(sample.code_address, sample.code_bytes)) sample.code_bytes = 0;
  std::memcpy(sample.code.data(), reinterpret_cast<const void*>(sample.code_address), sample.code_bytes);
}

// A spin-wait is a loop of a few instructions around PAUSE.
bool is_in_spin_wait(uint64_t ip) {
  constexpr uint64_t kReach = 16;
  if (!is_readable(ip - kReach, 2 * kReach)) return false;
  const auto* code = reinterpret_cast<const uint8_t*>(ip - kReach);
  for (uint64_t i = 0; i + 1 < 2 * kReach; ++i) {
    if (code[i] == 0xF3 && code[i + 1] == 0x90) return true;
  }
  return false;
}

void handle(int /*signal*/, siginfo_t* info, void* raw_context) {
  const output::Visit visit;
  if (!visit || info->si_code != SI_TIMER) return;
  const auto& context = *static_cast<const ucontext_t*>(raw_context);
  const greg_t* registers = context.uc_mcontext.gregs;

  const auto timer = std::bit_cast<thread_table::SignalValue>(info->si_value);
  const std::span entries = thread_table::entries();
  if (timer.entry >= entries.size()) return;
  std::atomic<uint8_t>& history = entries[timer.entry].spin_history;
  history = history << 1 | (is_in_spin_wait(registers[REG_RIP]) ? 1 : 0);
  if (sample_period_ns == 0) return;

  wire::CpuSample sample{.time_ns = now_ns(),
                         .weight_ns = sample_period_ns * (1 + int64_t{info->si_overrun}),
                         .thread = timer.thread,
                         .after_fault = fault_shield::held_back(context)};
  for (size_t i = 0; i < kDwarfOrder.size(); ++i) sample.registers[i] = registers[kDwarfOrder[i]];
  copy_code(registers[REG_RIP], sample);

  const StackCopy stack(registers[REG_RSP], registers[REG_RBP], end_of_stack(sample.thread, context));
  const auto slot = output::reserve(wire::CpuSample::kType, sizeof sample + stack.bytes());
  if (slot.payload != nullptr) {
    stack.write(sample, slot.payload + sizeof sample);
    std::memcpy(slot.payload, &sample, sizeof sample);
    output::ring().commit(slot);
  }
  output::page().handler_ns.fetch_add(now_ns() - sample.time_ns, std::memory_order_relaxed);
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace

bool install(uint64_t main_stack_end) {
  main_thread = system_call(SYS_getpid);
  main_thread_stack_end = main_stack_end;
  if (sigaction(SIGPROF, nullptr, &previous_action) != 0 || has_handler(previous_action)) return false;

  // Not SA_ONSTACK: while the runtime turns a fault into an exception it leaves the alternate stack with
  // frames still on it, and we would overwrite them.
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigfillset(&action.sa_mask);
  for (const int fault : kFaults) sigdelset(&action.sa_mask, fault);
  if (sigaction(SIGPROF, &action, &previous_action) != 0) return false;
  installed = !has_handler(previous_action);
  if (!installed) sigaction(SIGPROF, &previous_action, nullptr);  // another was faster
  return installed;
}

void set_period(int64_t period_ns) {
  sample_period_ns = period_ns;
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
