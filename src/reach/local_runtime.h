// The part of finding a runtime that depends on the operating system.
#pragma once

#include "reach/connection.h"

namespace hotprobe::reach {

// A PID, name/NAME or container/ID. Sets the endpoint, the description and the view.
Result<Connection> find_local_runtime(const std::string& name);

// Fails where a suspension that we ask for could freeze the process.
Result<> check_spin_loops(const Connection& target);

struct SeenPeer {
  std::optional<dotnet::ipc::MemoryRoom> memory;
  std::shared_ptr<dotnet::ipc::LocalView> view;
};

// The .NET process at the other end of a local socket, if there is one and we may look.
SeenPeer look_at_peer(const Fd& socket);

}  // namespace hotprobe::reach
