// The interpreters of the runtime's own provider. Layouts are those of dotnet/runtime's ClrEtwAll.man.
#pragma once

#include <memory>

#include "dotnet/events/extension.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::dotnet::events {

// They must be given only events of kRuntimeProvider.
std::unique_ptr<Extension> make_sampled_events(const Wanted& wanted);  // alloc, lock and exception
std::unique_ptr<Extension> make_gc_events();
std::unique_ptr<Extension> make_startup_events(const Wanted& wanted);  // jit and loads

}  // namespace hotprobe::dotnet::events
