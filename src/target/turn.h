// A .NET process takes one probe at a time, so an agent gives way to a command that somebody typed. They
// agree through record locks on one file of the state folder, which the kernel releases when either of them
// dies.
#pragma once

#include <optional>
#include <string>

#include "target/process.h"

namespace hotprobe::target {

// $HOTPROBE_STATE_DIR, else /run/hotprobe for root and a private temporary folder for other users.
std::string agent_state_folder();

// Each has its own open file and locks, so the end of one leaves the others of its process in place.
class Turn {
 public:
  // For a command. If an agent is attached to the process, this waits until it has left; it then stays away
  // for as long as the result lives. For the worker that holds the process it does nothing.
  static Turn claim(const Process& process);

  // For an agent's own use. Fails if another agent has this state folder.
  static Result<Turn> open_as_agent();
  // For the agent's worker. Fails as busy if a command wants the process, or an earlier worker still has
  // it.
  static Result<Turn> hold(pid_t pid);
  bool is_wanted(pid_t pid) const;

  static bool agent_runs();
  // For an agent that is about to exit.
  static void remove_file();

 private:
  explicit Turn(Fd file) : file_(std::move(file)) {}
  Fd file_;
};

}  // namespace hotprobe::target
