// CPU time. A CPU timer fires on the kernel's tick, and work that starts at a fixed rate keeps its phase to
// that, so timers hit and miss the same parts of it every time. The probe's thread therefore looks at the
// busy threads at random moments, and samples those that are on a core just then.
#pragma once

#include <cstdint>

namespace hotprobe::probe::cpu_sampler {

// `due_ns` is the moment that was drawn for it.
void look(int64_t due_ns, int64_t period_ns);

// Reports the CPU time that neither looks nor timers have met.
void settle(int64_t period_ns);

}  // namespace hotprobe::probe::cpu_sampler
