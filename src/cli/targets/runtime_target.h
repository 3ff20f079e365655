// Turns a TARGET into a way to reach its .NET runtime, for the commands that work through EventPipe. POSIX
// only: what needs Linux is behind local_runtime.h, and phones are behind device_target.h.
#pragma once

#include <memory>
#include <optional>

#include "base/stop_signals.h"
#include "cli/targets/device_target.h"
#include "cli/usage/command_line.h"
#include "dotnet/eventpipe/command.h"
#include "dotnet/ipc/local_view.h"

namespace hotprobe::cli {

// How long a runtime may take to answer a command.
inline Deadline answer_deadline() {
  return Deadline::after(10 * kSecond);
}

struct RuntimeTarget {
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

struct RuntimeArguments {
  std::string name;                  // TARGET
  std::vector<std::string> command;  // -- COMMAND
  std::string process_id;            // -p
  std::string process_name;          // --name
  std::string port;                  // --diagnostic-port
  bool resume = true;                // --resume-runtime
  bool startup = false;  // set by commands with --startup: a device starts the app anew, suspended
  DeviceArguments device;
  // "NAME=value" for the command.
  std::vector<std::string> environment;

  // All of the three below.
  void add_to(Command& to);
  // TARGET and `-- COMMAND`.
  void add_target_to(Command& to);
  // -p and --name.
  void add_spellings_to(Command& to);
  // Those, --diagnostic-port, --resume-runtime and those of devices.
  void add_options_to(Command& to);

  // TARGET, also where -p or --name gave it.
  std::string target_name() const;
  // A port or a device: there is no local process to look at.
  bool is_endpoint_only() const;
  // That exactly one target is named.
  Result<> check() const;
  Result<> check_startup() const;
  // Starts the command suspended, or waits for a runtime to connect, until stop_requested(). `json` keeps the
  // command's output out of ours.
  Result<RuntimeTarget> resolve(bool json) const;
};

}  // namespace hotprobe::cli
