// When the probe's thread does what, and what that costs.
#pragma once

#include "wire/clr_protocol.h"

namespace hotprobe::probe::schedule {

void start(wire::Rates rates);
void set_rates(wire::Rates rates);
void stop();

// Does what is due, and says when to call it again.
int64_t run_due();

// The CPU time since the last of these calls went into hotprobe's questions.
void charge_to_naming();

}  // namespace hotprobe::probe::schedule
