#pragma once

#include <cstdint>

namespace hotprobe {

// What a signal does that comes more than two seconds after the first.
enum class RepeatedStop : uint8_t {
  exits,  // at once, and the target recovers by itself
  ignored,
};

// From now on SIGINT, SIGTERM and SIGHUP only interrupt waits and make stop_requested() true.
void catch_stop_signals(RepeatedStop repeated = RepeatedStop::exits);
bool stop_requested();

}  // namespace hotprobe
