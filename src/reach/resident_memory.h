#pragma once

#include "profile/memory.h"
#include "reach/target.h"

namespace hotprobe::reach {

// None unless the target is a process of this machine that we may read.
std::optional<profile::ResidentMemory> resident_memory_of(const Target& target);

}  // namespace hotprobe::reach
