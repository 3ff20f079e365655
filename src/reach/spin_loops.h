// Before .NET 10, a suspension does not end while a thread loops around Thread.SpinWait.
#pragma once

#include "runtime/subject.h"

namespace hotprobe::reach {

// Samples the process for a moment. Gives the method of `assembly` that was seen in such a loop; nothing if
// there was none, or the probe cannot be used.
std::string find_spin_loop(const runtime::Subject& subject, std::string_view assembly);

}  // namespace hotprobe::reach
