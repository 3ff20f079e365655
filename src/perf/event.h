// Opening perf events, and what to tell the user when that is refused.
#pragma once

#include <linux/perf_event.h>

#include <vector>

#include "target/process.h"

namespace hotprobe::perf {

// A software event that counts in user code only and stamps its records with CLOCK_MONOTONIC.
perf_event_attr software_event(uint64_t config);

// `subject` is a thread id, 0 for ourselves, or -1 for whatever runs on that CPU.
Result<Fd> open_event(const perf_event_attr& attributes, int subject, int cpu);

// Words a failure of open_event() on this process as its cause and fix.
Failure explain_refusal(const target::Process& process, const Error& error);

enum class Reach : uint8_t { user_code, kernel_too };

// What we may sample of this process. It starts no event.
Result<Reach> check_access(const target::Process& process);

// The CPUs that any of its threads may run on.
std::vector<int> usable_cpus(const target::Process& process);

}  // namespace hotprobe::perf
