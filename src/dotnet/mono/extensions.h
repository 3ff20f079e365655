// What a recording gets from MonoVM beyond the events that it shares with CoreCLR.
#pragma once

#include <memory>

#include "dotnet/events/extension.h"

namespace hotprobe::dotnet::mono {

// For one stream, which may be of any runtime. `asked` are the keywords of kProfilerProvider that a live
// session has, so that silence can be explained.
std::vector<std::unique_ptr<events::Extension>> make_extensions(uint64_t asked = 0);

// Its parts. Where the runtime provider tells the same, they leave it to that.
std::unique_ptr<events::Extension> make_memory_events();                // allocations and GC pauses
std::unique_ptr<events::Extension> make_thread_events();                // names, exceptions and locks
std::unique_ptr<events::Extension> make_method_events(uint64_t asked);  // calls, start-up, and a callspec

}  // namespace hotprobe::dotnet::mono
