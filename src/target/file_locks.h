// Who waits in flock(), and for whom. This does without /proc/locks, whose reader holds up every process of
// the machine that takes or frees a lock.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>

namespace hotprobe::target {

// None unless the thread waits for such a lock; 0 if none of the `suspects` holds it.
std::optional<pid_t> find_lock_holder(pid_t pid, uint32_t thread, std::span<const pid_t> suspects);

}  // namespace hotprobe::target
