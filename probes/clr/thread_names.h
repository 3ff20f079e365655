// Full names of the threads that were named before the attach; the kernel keeps only 15 bytes. They are read
// from the managed Thread objects, between collections.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::thread_names {

// For the probe's thread. The second does nothing once every name has been read.
void prepare(Runtime& runtime);
void report_existing();

// From the runtime's callbacks.
void report_change(ThreadId managed_id, uint32_t thread, const char16_t* name, uint32_t length);

}  // namespace hotprobe::probe::thread_names
