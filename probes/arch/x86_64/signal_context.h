// The registers of the thread that a signal has interrupted.
#pragma once

#include <ucontext.h>

#include <array>

#include "probe_arch/wire_sizes.h"

namespace hotprobe::probe {

inline uint64_t ip_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RIP];
}

inline uint64_t sp_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

inline uint64_t fp_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RBP];
}

// Of the system call that has just returned.
inline uint64_t second_argument_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSI];
}

constexpr std::array kDwarfOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

inline void copy_registers(const ucontext_t& context, std::array<uint64_t, wire::kRegisterCount>& out) {
  const greg_t* registers = context.uc_mcontext.gregs;
  for (size_t i = 0; i < kDwarfOrder.size(); ++i) out[i] = registers[kDwarfOrder[i]];
}

}  // namespace hotprobe::probe
