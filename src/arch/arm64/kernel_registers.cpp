#include "arch/kernel_registers.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"

namespace hotprobe::arch {
namespace {

// x0 to x30, sp and pc, which is DWARF's order too, and the flags.
using KernelRegisters = std::array<uint64_t, Registers::kCount + 1>;

bool transfer(__ptrace_request request, pid_t thread, KernelRegisters& values) {
  iovec buffer{values.data(), sizeof values};
  return ptrace(request, thread, NT_PRSTATUS, &buffer) == 0 && buffer.iov_len == sizeof values;
}

}  // namespace

uint64_t perf_register_mask() {
  return (uint64_t{1} << Registers::kCount) - 1;
}

Registers from_perf_registers(std::span<const uint64_t> values) {
  Registers registers;
  for (unsigned i = 0; i < Registers::kCount && i < values.size(); ++i) registers.set(i, values[i]);
  return registers;
}

std::optional<Registers> read_ptrace_registers(pid_t thread) {
  KernelRegisters values{};
  if (!transfer(PTRACE_GETREGSET, thread, values)) return std::nullopt;
  return from_perf_registers(values);
}

std::string call_before_stop(pid_t thread) {
  return read_file(fmt::format("/proc/{}/syscall", thread), 256).value_or("");
}

// The result has overwritten the first argument, so that comes from `before`, if all else is as it was then.
void restart_interrupted_wait(pid_t thread, const std::string& before) {
  constexpr auto kWaits = std::to_array<uint64_t>(
      {SYS_read,         SYS_readv,  SYS_recvfrom,   SYS_recvmsg,         SYS_recvmmsg,
       SYS_write,        SYS_writev, SYS_sendto,     SYS_sendmsg,         SYS_sendmmsg,
       SYS_sendfile,     SYS_accept, SYS_accept4,    SYS_connect,         SYS_epoll_pwait,
       SYS_epoll_pwait2, SYS_semop,  SYS_semtimedop, SYS_rt_sigtimedwait, SYS_io_getevents});
  KernelRegisters now{};
  if (!transfer(PTRACE_GETREGSET, thread, now) || static_cast<int64_t>(now[0]) != -EINTR ||
      std::ranges::count(kWaits, now[8]) == 0)
    return;
  const std::string number = fmt::format("{} ", now[8]);
  const std::string rest = fmt::format(" {:#x} {:#x} {:#x} {:#x} {:#x} {:#x} {:#x}\n", now[1], now[2], now[3],
                                       now[4], now[5], now[Registers::kSp], now[Registers::kIp]);
  if (!before.starts_with(number) || !before.ends_with(rest)) return;
  now[0] = std::strtoull(before.c_str() + number.size(), nullptr, 16);
  now[Registers::kIp] -= 4;
  transfer(PTRACE_SETREGSET, thread, now);
}

}  // namespace hotprobe::arch
