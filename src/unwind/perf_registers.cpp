#include "unwind/perf_registers.h"

#include <asm/perf_regs.h>

namespace hotprobe::unwind {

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

}  // namespace hotprobe::unwind
