#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// A runtime tells of a wait for a lock, but not what the holder did. So a lock sample takes that from the
// nearest wall sample that waits at the same line, and also its request if that is the same wait.
void label_lock_samples(Recording& chunk);

}  // namespace hotprobe::profile
