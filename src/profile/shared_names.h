// Names in a recording that a source writes and an analysis reads.
#pragma once

#include <string_view>

namespace hotprobe::profile {

// The engine that takes even its cpu and wall samples from the runtime's events.
constexpr std::string_view kEventsEngine = "eventpipe";

// The leaf of a sample in a native call that nothing has seen inside.
constexpr std::string_view kNativeCodeName = "[native code]";

// The work that waits for a thread of a pool.
constexpr std::string_view kPoolQueueCounter = "threadpool-queue-length";

}  // namespace hotprobe::profile
