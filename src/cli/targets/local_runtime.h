// The part of finding a runtime that depends on the operating system.
#pragma once

#include "cli/targets/runtime_target.h"

namespace hotprobe::cli {

// A PID, name/NAME or container/ID. Sets the endpoint and the description.
Result<RuntimeTarget> find_local_runtime(const std::string& name);

// The memory limit of the .NET process at the other end of a local socket, if it has one and we may look.
std::optional<dotnet::ipc::MemoryRoom> memory_of_peer(const Fd& socket);

}  // namespace hotprobe::cli
