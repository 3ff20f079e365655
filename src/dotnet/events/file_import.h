// A whole trace as a series of chunks, in memory that does not grow with its length.
#pragma once

#include <functional>

#include "base/result.h"
#include "dotnet/events/extension.h"

namespace hotprobe::dotnet::events {

// Gives the whole trace to a handler, each time that it is called. Returns why it is partial, or nothing.
using Replay = std::function<Result<std::string>(nettrace::Handler& handler)>;

// No chunk is handed out unless the whole trace can be read.
Result<> import_trace(const Replay& replay, const std::vector<Extension*>& extensions,
                      const std::function<Result<>(profile::Recording&& chunk)>& handle);

}  // namespace hotprobe::dotnet::events
