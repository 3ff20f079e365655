#pragma once

#include <cstdint>
#include <functional>

#include "base/result.h"

namespace hotprobe::php {

// Pauses one thread with ptrace while `work` runs, which it does on the tracing thread. No SIGSTOP is sent,
// so the kernel lets the target go on as soon as that thread ends, however it ends.
Result<> while_paused(uint32_t thread, const std::function<Result<>()>& work);

}  // namespace hotprobe::php
