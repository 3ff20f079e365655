// A command that we started, where its runtime has Driver::follows_commands.
#pragma once

#include "base/clock.h"
#include "runtime/subject.h"

namespace hotprobe::capture {

// Takes the first runtime that our command started. If its later runs can be followed, returns the command in
// its place.
runtime::Subject with_later_runs(runtime::Subject first, pid_t command_pid);

// Whether it is the program of such a runtime, by its name or its #! line.
bool is_followed_program(runtime::Drivers drivers, const std::string& program);

// Those of the command's orphans, and their descendants, that run such a runtime.
std::vector<pid_t> list_followed_orphans(runtime::Drivers drivers);

// Tells whether a command that has exited goes on in such a runtime. Other programs that it left behind do
// not count.
class OrphanWatch {
 public:
  explicit OrphanWatch(runtime::Drivers drivers) : drivers_(drivers) {}
  bool goes_on();

 private:
  runtime::Drivers drivers_;
  std::optional<target::Process> orphan_;
  std::string program_;
  std::optional<Deadline> wait_limit_;
};

}  // namespace hotprobe::capture
