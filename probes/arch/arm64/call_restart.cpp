// Here a call's number stays in x8, but its result overwrites the first argument, and the kernel keeps that
// to itself.
#include "clr/call_restart.h"

#include <linux/futex.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

#include "clr/os.h"

namespace hotprobe::probe::call_restart {
namespace {

constexpr uint32_t kSupervisorCall = 0xD4000001;
constexpr int kMaxMoves = 10;
// Further than a wrapper of the C library reaches, in instructions.
constexpr int kWrapperLength = 128;

int32_t signed_field(uint32_t instruction, int lowest, int width) {
  return static_cast<int32_t>(instruction << (32 - lowest - width)) >> (32 - width);
}

// Whether a branch enters the code after `first` and up to `last`, so that `first` need not have run.
bool has_side_entrance(const uint32_t* first, const uint32_t* last) {
  for (const uint32_t* at = last - kWrapperLength; at < last + kWrapperLength; ++at) {
    const uint32_t* target = at;
    if ((*at & 0xFC000000) == 0x14000000) target += signed_field(*at, 0, 26);
    if ((*at & 0xFF000000) == 0x54000000 || (*at & 0x7E000000) == 0x34000000)
      target += signed_field(*at, 5, 19);
    if ((*at & 0x7E000000) == 0x36000000) target += signed_field(*at, 5, 14);
    if (target != at && target > first && target <= last) return true;
  }
  return false;
}

// Up to 2.40, glibc moves it to x0 just before the call, from a register that still has it.
std::optional<uint64_t> moved_first_argument(const mcontext_t& registers) {
  const auto* call = reinterpret_cast<const uint32_t*>(registers.pc) - 1;
  if (!is_readable(reinterpret_cast<uint64_t>(call - kWrapperLength), sizeof *call * 2 * kWrapperLength))
    return std::nullopt;
  uint32_t overwritten = 1;
  for (const uint32_t* at = call - 1; at >= call - kMaxMoves; --at) {
    const bool is_move = (*at & 0x7FE0FFE0) == 0x2A0003E0;
    const bool is_extension = (*at & 0xFFFFFC00) == 0x93407C00;
    const bool is_constant = (*at & 0x1F800000) == 0x12800000;
    const bool is_load = (*at & 0xBFC00000) == 0xB9400000;
    const bool is_pair_load = (*at & 0xFFC00000) == 0xA9400000;
    if (!is_move && !is_extension && !is_constant && !is_load && !is_pair_load) break;
    const uint32_t written = 1U << (*at & 31) | (is_pair_load ? 1U << (*at >> 10 & 31) : 0);
    overwritten |= written;
    if ((written & 1) == 0) continue;
    const uint32_t source = *at >> (is_move ? 16 : 5) & 31;
    if ((!is_move && !is_extension) || source == 31 || (overwritten >> source & 1) != 0 ||
        has_side_entrance(at, call))
      break;
    const uint64_t value = registers.regs[source];
    if (is_extension) return static_cast<int32_t>(value);
    return *at >> 31 != 0 ? value : static_cast<uint32_t>(value);
  }
  return std::nullopt;
}

// Some calls do the same with another.
std::optional<uint64_t> equivalent_first_argument(const mcontext_t& registers) {
  const uint64_t number = registers.regs[8];
  if (number == SYS_clock_nanosleep && registers.regs[1] == 0)
    return CLOCK_MONOTONIC;                                     // for a length of time
  if (number == SYS_ppoll && registers.regs[1] == 0) return 0;  // of no descriptors
  return std::nullopt;
}

// A call that brings its own signal mask is left out: there, EINTR is how a program learns of its signals.
bool may_restart(const mcontext_t& registers) {
  constexpr std::array kCalls{SYS_nanosleep,  SYS_clock_nanosleep, SYS_futex,   SYS_read,
                              SYS_readv,      SYS_recvfrom,        SYS_recvmsg, SYS_recvmmsg,
                              SYS_write,      SYS_writev,          SYS_sendto,  SYS_sendmsg,
                              SYS_accept,     SYS_accept4,         SYS_connect, SYS_semop,
                              SYS_semtimedop, SYS_msgrcv,          SYS_msgsnd,  SYS_rt_sigtimedwait};
  const auto number = static_cast<long>(registers.regs[8]);
  if (number == SYS_ppoll) return registers.regs[3] == 0;
  if (number == SYS_epoll_pwait) return registers.regs[4] == 0;
  if (number == SYS_pselect6) {
    const auto* mask = reinterpret_cast<const uint64_t*>(registers.regs[5]);
    return mask == nullptr || (is_readable(registers.regs[5], 8) && *mask == 0);
  }
  return std::ranges::count(kCalls, number) > 0;
}

bool is_futex_wait(const mcontext_t& registers) {
  const uint64_t operation = registers.regs[1] & FUTEX_CMD_MASK;
  return registers.regs[8] == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

}  // namespace

void learn(void (* /*signal_self*/)()) {}

void observe(const ucontext_t& /*context*/) {}

bool has_failed(const ucontext_t& context) {
  const mcontext_t& registers = context.uc_mcontext;
  return static_cast<int64_t>(registers.regs[0]) == -EINTR && is_readable(registers.pc - 4, 4) &&
         reinterpret_cast<const uint32_t*>(registers.pc)[-1] == kSupervisorCall && may_restart(registers);
}

bool restart(ucontext_t& context) {
  mcontext_t& registers = context.uc_mcontext;
  // Whoever waits on a futex must expect to be woken for nothing.
  if (is_futex_wait(registers)) {
    registers.regs[0] = 0;
    return true;
  }
  auto first = moved_first_argument(registers);
  if (!first) first = equivalent_first_argument(registers);
  if (!first) return false;
  registers.regs[0] = *first;
  registers.pc -= 4;
  return true;
}

}  // namespace hotprobe::probe::call_restart
