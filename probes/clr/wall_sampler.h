// Wall time: which threads ran since the last look, and the managed stacks of only those.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::wall_sampler {

void reset();

// Suspends the runtime only if a managed thread has run.
void tick(Runtime& runtime);

}  // namespace hotprobe::probe::wall_sampler
