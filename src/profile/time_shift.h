#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// Moves all that happened in the chunk. The start of a process stays, because it identifies the process.
void shift_times(Recording& chunk, int64_t by_ns);

}  // namespace hotprobe::profile
