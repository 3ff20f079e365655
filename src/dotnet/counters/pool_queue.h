#pragma once

#include <functional>

#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::counters {

// How many work items wait for a pool thread. It takes a second, and asks `cancelled` ten times a second.
// ENODATA if no value comes.
Result<double> read_pool_queue_length(ipc::Endpoint& endpoint, const std::function<bool()>& cancelled);

}  // namespace hotprobe::dotnet::counters
