#include "clr/call_restart.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/select.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "clr/os.h"

namespace hotprobe::probe::call_restart {
namespace {

constexpr std::array kPreservedRegisters{REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15};
constexpr size_t kStackWords = 16;
constexpr uint64_t kSystemCallBytes = 2;
constexpr long kUnknownCall = -1;

// Where a call was made, and the places in which its number may be.
struct Scene {
  uint64_t ip = 0;
  uint64_t return_address = 0;
  std::array<uint32_t, kPreservedRegisters.size() + kStackWords> places{};
};

constinit Scene observed{};
constinit Scene common_site{};
constinit size_t place_of_number = 0;

Scene scene_of(const ucontext_t& context) {
  const greg_t* registers = context.uc_mcontext.gregs;
  if (!is_readable(registers[REG_RSP], kStackWords * 8)) return {};
  const auto* stack = reinterpret_cast<const uint64_t*>(registers[REG_RSP]);
  Scene scene{static_cast<uint64_t>(registers[REG_RIP]), stack[0]};
  size_t place = 0;
  for (const int number : kPreservedRegisters) scene.places[place++] = registers[number];
  for (size_t word = 0; word < kStackWords; ++word) scene.places[place++] = stack[word];
  return scene;
}

long number_of_call(const ucontext_t& context) {
  const uint64_t ip = context.uc_mcontext.gregs[REG_RIP];
  std::array<uint8_t, 8> code{};
  if (!is_readable(ip - code.size(), code.size())) return kUnknownCall;
  std::memcpy(code.data(), reinterpret_cast<const void*>(ip - code.size()), code.size());
  if (code[6] != 0x0F || code[7] != 0x05) return kUnknownCall;
  // With such a prefix, the same bytes set r8.
  const auto extends = [](uint8_t prefix) { return (prefix & 0xF0) == 0x40 && (prefix & 0x05) != 0; };
  if (!extends(code[0]) && code[1] == 0xB8 && code[4] == 0 && code[5] == 0)
    return code[2] | code[3] << 8;                                        // mov eax, N
  if (!extends(code[3]) && code[4] == 0x31 && code[5] == 0xC0) return 0;  // xor eax, eax
  const Scene scene = scene_of(context);
  const bool is_common = ip == common_site.ip && scene.return_address == common_site.return_address;
  return is_common ? scene.places[place_of_number] : kUnknownCall;
}

// A call that brings its own signal mask is left out: there, EINTR is how a program learns of its signals.
bool may_restart(long number, const greg_t* registers) {
  constexpr std::array kCalls{
      SYS_poll,   SYS_select,     SYS_epoll_wait, SYS_nanosleep, SYS_clock_nanosleep, SYS_futex,
      SYS_read,   SYS_readv,      SYS_recvfrom,   SYS_recvmsg,   SYS_recvmmsg,        SYS_write,
      SYS_writev, SYS_sendto,     SYS_sendmsg,    SYS_accept,    SYS_accept4,         SYS_connect,
      SYS_semop,  SYS_semtimedop, SYS_msgrcv,     SYS_msgsnd,    SYS_pause,           SYS_rt_sigtimedwait};
  if (number == SYS_ppoll) return registers[REG_R10] == 0;
  if (number == SYS_epoll_pwait) return registers[REG_R8] == 0;
  if (number == SYS_pselect6) {
    const auto* mask = reinterpret_cast<const uint64_t*>(registers[REG_R9]);
    return mask == nullptr || (is_readable(registers[REG_R9], 8) && *mask == 0);
  }
  return std::ranges::count(kCalls, number) > 0;
}

// The thread pool of .NET 11 waits through syscall(), which keeps no trace of the number.
bool has_arguments_of_futex_wait(const greg_t* registers) {
  return registers[REG_RSI] == FUTEX_WAIT_PRIVATE && registers[REG_R8] == 0 &&
         is_readable(registers[REG_RDI], sizeof(uint32_t)) &&
         is_readable(registers[REG_R10], sizeof(timespec));
}

}  // namespace

void learn(void (*signal_self)()) {
  sigset_t all_but_ours;
  sigfillset(&all_but_ours);
  sigdelset(&all_but_ours, SIGPROF);
  const timespec limit = to_timespec(10 * kMillisecond);
  observed = common_site = {};
  signal_self();
  ppoll(nullptr, 0, &limit, &all_but_ours);
  const Scene first = observed;
  signal_self();
  pselect(0, nullptr, nullptr, nullptr, &limit, &all_but_ours);
  const Scene second = observed;
  if (first.ip != second.ip || first.return_address != second.return_address) return;
  for (size_t place = first.places.size(); place-- > 0;) {
    if (first.places[place] != SYS_ppoll || second.places[place] != SYS_pselect6) continue;
    place_of_number = place;
    common_site = first;
  }
}

void observe(const ucontext_t& context) {
  observed = scene_of(context);
}

bool has_failed(const ucontext_t& context) {
  const greg_t* registers = context.uc_mcontext.gregs;
  // The instruction leaves its return address in rcx.
  return registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP];
}

bool restart(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const long number = number_of_call(context);
  // Whoever waits on a futex must expect to be woken for nothing.
  if (number == kUnknownCall) return has_arguments_of_futex_wait(registers);
  if (!may_restart(number, registers)) return true;
  registers[REG_RAX] = number;
  registers[REG_RIP] -= kSystemCallBytes;
  return true;
}

}  // namespace hotprobe::probe::call_restart
