// Names and fields for the runtime's own events, which a trace describes only by number.
#pragma once

#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::events {

// The type with a name, which is TraceEvent's where it has one, and with its fields if they are known.
nettrace::EventType described(nettrace::EventType type, uint32_t pointer_size);

}  // namespace hotprobe::dotnet::events
