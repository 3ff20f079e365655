// Wall time: which threads ran since the last look, and the managed stacks of only those.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::wall_sampler {

// A suspension cannot be called off, and before .NET 10 there are two ways for one never to end: a thread
// that loops around Thread.SpinWait cannot be stopped, and of two profilers whose suspensions overlap, one
// cannot resume.
struct Hazards {
  bool fragile_pauses;
  bool sees_spin_waits;  // through the CPU timers; without them, any running thread may be spinning
  bool other_walker;
};
void reset(Hazards hazards);

// From the runtime's callback, on the thread that suspends.
void profiler_suspends();

// Suspends the runtime only if a managed thread has run. False if it is to be called again in a moment, when
// a spin-wait may be over.
bool tick(Runtime& runtime);

}  // namespace hotprobe::probe::wall_sampler
