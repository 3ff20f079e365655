// A request that stops every thread of the target cannot be called off.
#pragma once

#include "dotnet/eventpipe/session.h"
#include "dotnet/heap/live.h"

namespace hotprobe::dotnet::heap {

// Starts a session for which CoreCLR collects before it answers, and adds that time to `pause`. Past the
// time-out or a cancellation it says so and waits on, up to a minute past the time-out.
Result<eventpipe::Session> start_pausing(ipc::Endpoint& endpoint, const ipc::TracingRequest& request,
                                         const LiveOptions& options, Pause& pause);

// Once the session has been drained.
void add_pause_of_stop(const eventpipe::Session& session, Pause& pause);

}  // namespace hotprobe::dotnet::heap
