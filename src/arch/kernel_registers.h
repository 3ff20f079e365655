// A thread's registers, as perf and ptrace give them.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "arch/snapshot.h"

namespace hotprobe::arch {

// For sample_regs_user.
uint64_t perf_register_mask();

// `values` has one for each bit of that mask.
Registers from_perf_registers(std::span<const uint64_t> values);

// The caller must have stopped the thread with ptrace.
std::optional<Registers> read_ptrace_registers(pid_t thread);

// The kernel restarts most calls that such a stop has cut short, but fails some waits with EINTR. The second
// of these has those restarted too, with what the first has noted just before the stop.
std::string call_before_stop(pid_t thread);
void restart_interrupted_wait(pid_t thread, const std::string& before);

}  // namespace hotprobe::arch
