#pragma once

#include <functional>
#include <vector>

#include "profile/recording.h"
#include "target/process.h"

namespace hotprobe::php {

// The C frames of one thread, root first. `meanwhile` is called while the thread is in exactly these frames,
// possibly more than once. A thread that waits in the kernel is left alone if that is enough; any other is
// paused for as long as it takes to copy its stack.
Result<std::vector<profile::Frame>> read_native_stack(const target::Process& process, uint32_t thread,
                                                      const std::function<void()>& meanwhile);

}  // namespace hotprobe::php
