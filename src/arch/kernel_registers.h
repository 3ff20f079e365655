// A thread's registers, as perf and ptrace give them.
#pragma once

#include <sys/types.h>

#include <span>

#include "arch/snapshot.h"

namespace hotprobe::arch {

// For sample_regs_user.
uint64_t perf_register_mask();

// `values` has one for each bit of that mask.
Registers from_perf_registers(std::span<const uint64_t> values);

// The caller must have stopped the thread with ptrace.
std::optional<Registers> read_ptrace_registers(pid_t thread);

// Likewise. The kernel restarts most calls that such a stop has cut short, but fails some waits with EINTR.
// This has those restarted too, unless a handler of a real signal runs first.
void restart_interrupted_wait(pid_t thread);

}  // namespace hotprobe::arch
