// SIGPROF: the handler that copies a thread's registers and stack into the ring. Looks send it, and so do the
// CPU timers.
#pragma once

#include "clr/thread_table.h"

namespace hotprobe::probe::cpu_signal {

// For the probe's thread. False if the process has a handler of its own.
bool install();
bool is_installed();
void set_period(int64_t period_ns);
// While looks sample the busy threads, their timers serve only to show native code.
void set_looking(bool looking);
// Each thread's timer samples it, until a look finds it again.
void fall_back_on_timers();

// Each signals the thread if it is in managed code, and says whether it did.
bool request_cpu(thread_table::Entry& entry, ThreadId id, int64_t weight_ns);
bool request_wall(thread_table::Entry& entry, ThreadId id, int64_t time_ns, wire::ThreadState state);

// Whether the process has put a handler of its own in the place of ours.
bool was_replaced();

// Call it once all timers are deleted. It discards the signals that are still pending, each of which would
// kill the process, and puts back what was there before.
void remove();

// True from the moment that the kernel chooses our handler for this thread until the thread has left it.
bool is_in_handler(uint32_t thread);

}  // namespace hotprobe::probe::cpu_signal
