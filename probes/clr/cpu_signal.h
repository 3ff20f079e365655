// SIGPROF: the handler that copies a thread's registers and stack into the ring.
#pragma once

#include <cstdint>

namespace hotprobe::probe::cpu_signal {

// False if the process has a handler of its own.
bool install(uint64_t main_stack_end);
// With 0 the handler takes no sample, and only notes spin-waits.
void set_period(int64_t period_ns);

// Whether the process has put a handler of its own in the place of ours.
bool was_replaced();

// Call it once all timers are deleted. It discards the signals that are still pending, each of which would
// kill the process, and puts back what was there before.
void remove();

// True from the moment that the kernel chooses our handler for this thread until the thread has left it.
bool is_in_handler(uint32_t thread);

}  // namespace hotprobe::probe::cpu_signal
