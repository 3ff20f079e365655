// Wall time: which threads ran since the last look, and the managed stacks of only those.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::wall_sampler {

// Older runtimes cannot stop a thread that loops around Thread.SpinWait, and a suspension cannot be called
// off: all other threads would stand still for good. With `avoid_spinners` none is begun while a thread
// spins.
void reset(bool avoid_spinners);

// Suspends the runtime only if a managed thread has run. False if it is to be called again in a moment, when
// a spin-wait may be over.
bool tick(Runtime& runtime);

}  // namespace hotprobe::probe::wall_sampler
