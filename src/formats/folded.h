// Folded stacks: "root;caller;leaf 12", one stack a line.
#pragma once

#include "formats/output.h"

namespace hotprobe::formats {

// Holds one event: the given one, else cpu, else the first present. Times are written as microseconds.
Result<> write_folded(const profile::Recording& recording, std::optional<profile::Event> event,
                      const Sink& sink);

// The format names no unit, so the numbers become plain weights of the event cpu.
Result<profile::Recording> read_folded(std::string_view text);

}  // namespace hotprobe::formats
