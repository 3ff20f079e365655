#include "arch/kernel_registers.h"

#include <asm/perf_regs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <algorithm>
#include <cerrno>

namespace hotprobe::arch {

uint64_t perf_register_mask() {
  const auto range = [](unsigned first, unsigned last) {
    return (uint64_t{2} << last) - (uint64_t{1} << first);
  };
  return range(PERF_REG_X86_AX, PERF_REG_X86_IP) | range(PERF_REG_X86_R8, PERF_REG_X86_R15);
}

Registers from_perf_registers(std::span<const uint64_t> values) {
  // perf has rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, r8 to r15.
  constexpr std::array<unsigned, Registers::kCount> kDwarfNumbers{0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                                  8, 9, 10, 11, 12, 13, 14, 15};
  Registers registers;
  for (size_t i = 0; i < kDwarfNumbers.size() && i < values.size(); ++i)
    registers.set(kDwarfNumbers[i], values[i]);
  return registers;
}

std::optional<Registers> read_ptrace_registers(pid_t thread) {
  user_regs_struct now{};
  if (ptrace(PTRACE_GETREGS, thread, 0, &now) != 0) return std::nullopt;
  const std::array values{now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp, now.rsp, now.r8,
                          now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rip};
  Registers registers;
  for (unsigned i = 0; i < values.size(); ++i) registers.set(i, values[i]);
  return registers;
}

// A stopped thread's registers still tell all of it.
std::string call_before_stop(pid_t /*thread*/) {
  return "";
}

void restart_interrupted_wait(pid_t thread, const std::string& /*before*/) {
  constexpr int64_t kRestartUnlessHandled = -514;  // ERESTARTNOHAND, which only the kernel's headers have
  constexpr auto kWaits = std::to_array<uint64_t>(
      {SYS_read,       SYS_readv,           SYS_recvfrom,    SYS_recvmsg,     SYS_recvmmsg,     SYS_write,
       SYS_writev,     SYS_sendto,          SYS_sendmsg,     SYS_sendmmsg,    SYS_sendfile,     SYS_accept,
       SYS_accept4,    SYS_connect,         SYS_epoll_wait,  SYS_epoll_pwait, SYS_epoll_pwait2, SYS_semop,
       SYS_semtimedop, SYS_rt_sigtimedwait, SYS_io_getevents});
  user_regs_struct now{};
  if (ptrace(PTRACE_GETREGS, thread, 0, &now) != 0 || static_cast<int64_t>(now.rax) != -EINTR ||
      std::ranges::count(kWaits, now.orig_rax) == 0)
    return;
  now.rax = static_cast<uint64_t>(kRestartUnlessHandled);
  ptrace(PTRACE_SETREGS, thread, 0, &now);
}

}  // namespace hotprobe::arch
