// A runtime enables an EventSource while it holds the one lock that all of them share. If that needs a class
// which another thread is just initialising, and that class makes an EventSource of its own, both threads
// wait for ever (dotnet/runtime issues 119014 and 105682):
//
// - Enabling meters formats a string, and so needs ArrayPool.
// - Before .NET 9, enabling the counters of System.Runtime reads them once, and so needs ThreadPool.
#pragma once

#include <functional>
#include <span>

#include "dotnet/ipc/local_view.h"
#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::counters {

// Call it before a session with these providers. For meters it takes a second. Unless `force` is set, it
// fails if the runtime could not be made safe.
Result<> warm_up(const ipc::Peer& peer, std::span<const ipc::Provider> providers, bool force,
                 const std::function<bool()>& cancelled);

}  // namespace hotprobe::dotnet::counters
