#pragma once

#include "formats/output.h"

namespace hotprobe::formats {

// The Trace Event Format of Perfetto and chrome://tracing. Each event that measures time, or only the given
// one, becomes a group of lanes, one for each thread. Spans and counters come with the first group.
Result<> write_chrome_trace(const profile::Recording& recording, std::optional<profile::Event> event,
                            const Sink& sink);

}  // namespace hotprobe::formats
