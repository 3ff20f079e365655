// The perf engine: the kernel samples the target, and EventPipe names its managed code.
#pragma once

#include "dotnet/live/driver.h"

namespace hotprobe::dotnet::live {

// Wall time that we have no right to is taken off the builder's events, with a note.
Result<std::unique_ptr<profile::Source>> start_perf_source(const Context& context);

}  // namespace hotprobe::dotnet::live
