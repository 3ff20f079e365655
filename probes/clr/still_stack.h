// Copies another thread's stack without its help. All of a blocked thread's stack is still, and so is the
// managed part of one that runs native code. For the probe's thread.
#pragma once

#include "clr/scheduler.h"
#include "clr/thread_table.h"

namespace hotprobe::probe::still_stack {

// Each sends `sample` with the stack, or is false because the thread moved meanwhile. A full ring counts as
// done.
bool send_from_native_call(thread_table::Entry& entry, ThreadId id, wire::Sample sample);
bool send_blocked(thread_table::Entry& entry, const scheduler::Position& position, int64_t cpu_ns,
                  wire::Sample sample);

bool is_in_native_call(ThreadId id);

}  // namespace hotprobe::probe::still_stack
