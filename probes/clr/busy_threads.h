// Picks the threads that are worth a look at each sample: those that have lately used a thousandth of a core.
// The thousands that mostly sleep are left to their timers, which cost nothing. For the probe's thread.
#pragma once

#include <cstdint>

namespace hotprobe::probe::busy_threads {

void reset();
// Sets Entry::busy, and says whether any thread is busy or new.
bool rank(int64_t time_ns);

}  // namespace hotprobe::probe::busy_threads
