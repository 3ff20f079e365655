#include "arch/kernel_registers.h"

#include <asm/perf_regs.h>
#include <sys/ptrace.h>
#include <sys/user.h>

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

}  // namespace hotprobe::arch
