#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/child_process.h"
#include "runtime/subject.h"

namespace hotprobe::capture {

// A command that we started in order to profile it. It ends with us: by SIGTERM, and 5 s later by SIGKILL.
class Launch {
 public:
  // With `keep_stdout_clean` the command's output goes to stderr.
  static Result<Launch> start(runtime::Drivers drivers, const std::vector<std::string>& words,
                              bool keep_stdout_clean);
  Launch(Launch&& other) noexcept = default;
  ~Launch();

  // Waits until the command, or a process that it started, has a runtime that is ready for an attach.
  Result<runtime::Subject> await_subject(const std::function<bool()>& cancelled);

  pid_t pid() const { return child_.pid(); }
  std::optional<int> exit_status(int64_t timeout_ns = 0) { return child_.exit_status(timeout_ns); }

 private:
  Launch() = default;
  // Of those that have lost their parent, only the ones that a capture follows.
  std::vector<pid_t> processes();

  runtime::Drivers drivers_;
  std::string program_;
  ChildProcess child_;
  std::optional<target::Process> descendant_;
};

// For a runtime that has just been resumed. Looks at it again until it is ready for an attach, or is gone.
void await_readiness(runtime::Subject& subject);

}  // namespace hotprobe::capture
