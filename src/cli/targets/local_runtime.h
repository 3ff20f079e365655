// The part of finding a runtime that depends on the operating system.
#pragma once

#include "cli/targets/runtime_target.h"

namespace hotprobe::cli {

// A PID, name/NAME or container/ID. Sets the endpoint, the description and the view.
Result<RuntimeTarget> find_local_runtime(const std::string& name);

// Fails where a suspension that we ask for could freeze the process.
Result<> check_spin_loops(const RuntimeTarget& target);

struct SeenPeer {
  std::optional<dotnet::ipc::MemoryRoom> memory;
  std::shared_ptr<dotnet::ipc::LocalView> view;
};

// The .NET process at the other end of a local socket, if there is one and we may look.
SeenPeer look_at_peer(const Fd& socket);

}  // namespace hotprobe::cli
