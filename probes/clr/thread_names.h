// Full names of the threads that were named before the attach; the kernel keeps only 15 bytes. They are read
// from Thread.t_currentThread, which is set once a thread has used Thread.CurrentThread.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::thread_names {

void prepare(Runtime& runtime);

// Only while the runtime is suspended, so that no object moves. True if the thread has no need to be asked
// again.
bool report(Runtime& runtime, ThreadId managed_id, uint32_t thread);

void report_change(ThreadId managed_id, uint32_t thread, const char16_t* name, uint32_t length);

}  // namespace hotprobe::probe::thread_names
