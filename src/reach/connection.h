// Turns a TARGET into a way to reach its .NET runtime, for the commands that work through EventPipe. POSIX
// only: what needs Linux is behind local_runtime.h, and phones are behind device.h.
#pragma once

#include <memory>
#include <optional>

#include "base/stop_signals.h"
#include "dotnet/eventpipe/command.h"
#include "dotnet/ipc/local_view.h"
#include "reach/target.h"

namespace hotprobe::reach {

// How long a runtime may take to answer a command.
inline Deadline answer_deadline() {
  return Deadline::after(10 * kSecond);
}

struct Connection {
  // First, so that they go last. For `-- COMMAND`, and for whatever else the endpoint needs, such as a
  // device's forwarded port.
  std::shared_ptr<dotnet::eventpipe::SuspendedCommand> command;
  std::shared_ptr<void> link;

  std::shared_ptr<dotnet::ipc::Endpoint> endpoint;
  std::string description;        // "pid 4711 (dotnet Shop.dll), .NET 8.0.15"; safe for a terminal
  dotnet::ipc::ProcessInfo info;  // in the runtime's own words
  bool resumes = true;
  std::shared_ptr<dotnet::ipc::LocalView> view;  // null unless its process can be seen from here

  dotnet::ipc::Peer peer() const { return {*endpoint, info, view.get()}; }
  // Call it once the sessions have started: the runtime may be suspended, and waits for this.
  Result<> resume() const;
  // For `-- COMMAND`, tells the user how it ended or that it will be ended. True if it exited by itself.
  bool report_command(bool has_ended) const;
};

// Starts the command suspended, or waits for a runtime to connect, until stop_requested().
Result<Connection> connect(const Target& target);

// Tells the user how their `-- COMMAND` ended or, without a status, that it will be ended.
void tell_end_of_command(std::optional<int> status);

}  // namespace hotprobe::reach
