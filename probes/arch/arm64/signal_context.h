// The registers of the thread that a signal has interrupted.
#pragma once

#include <ucontext.h>

#include <array>

#include "probe_arch/wire_sizes.h"

namespace hotprobe::probe {

inline uint64_t ip_of(const ucontext_t& context) {
  return context.uc_mcontext.pc;
}

inline uint64_t sp_of(const ucontext_t& context) {
  return context.uc_mcontext.sp;
}

inline uint64_t fp_of(const ucontext_t& context) {
  return context.uc_mcontext.regs[wire::kFp];
}

// Of the system call that has just returned.
inline uint64_t second_argument_of(const ucontext_t& context) {
  return context.uc_mcontext.regs[1];
}

inline void copy_registers(const ucontext_t& context, std::array<uint64_t, wire::kRegisterCount>& out) {
  for (size_t i = 0; i < wire::kSp; ++i) out[i] = context.uc_mcontext.regs[i];
  out[wire::kSp] = sp_of(context);
  out[wire::kIp] = ip_of(context);
}

}  // namespace hotprobe::probe
