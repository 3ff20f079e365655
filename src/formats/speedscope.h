#pragma once

#include "formats/output.h"

namespace hotprobe::formats {

// For each event, or only the given one: a profile of all threads, then one for each thread, busiest first.
Result<> write_speedscope(const profile::Recording& recording, std::optional<profile::Event> event,
                          const Sink& sink);

}  // namespace hotprobe::formats
