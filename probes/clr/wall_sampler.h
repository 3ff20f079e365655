// Wall time: the state of each thread, and a new stack of each that has run since the last look. No thread is
// held up for it.
#pragma once

#include <cstdint>

namespace hotprobe::probe::wall_sampler {

void reset();

// Goes through the threads for a millisecond, or until the ring is half full. False if some are left for the
// next call. `due_ns` is when this call was meant to be.
bool look(int64_t due_ns);

}  // namespace hotprobe::probe::wall_sampler
