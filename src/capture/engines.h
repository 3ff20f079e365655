#pragma once

#include "runtime/subject.h"

namespace hotprobe::capture {

// Starts the first of the subject's engines that works, and sets the chunk's engine. A note says why each
// earlier one is not used.
Result<std::unique_ptr<profile::Source>> start_engine(runtime::Context context);

// Fails if what sampling takes inside the target could get it killed.
Result<> check_memory(const runtime::Subject& subject, const target::Cgroup& cgroup);

}  // namespace hotprobe::capture
