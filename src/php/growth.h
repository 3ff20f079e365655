#pragma once

#include "base/clock.h"
#include "php/dump.h"

namespace hotprobe::php {

// Apache's limit is in no place that we can find. But once a second it forks, if no worker is idle and it
// may.
constexpr int64_t kGrowthWaitNs = 1200 * kMillisecond;

// If all of its workers are busy, it takes that long to tell.
bool apache_can_grow(const target::Process& master, const Runtime& runtime,
                     std::span<const ThreadDump> workers);

}  // namespace hotprobe::php
