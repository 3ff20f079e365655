#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "base/child_process.h"
#include "dotnet/ipc/reverse_endpoint.h"

namespace hotprobe::dotnet::eventpipe {

// A command whose runtime waits for us before it runs any managed code. It has a session of its own, so that
// Ctrl-C reaches only us and its rundown can still be read. It ends with us: by SIGTERM, 5 s later by
// SIGKILL.
class SuspendedCommand {
 public:
  struct Options {
    bool keep_stdout_clean = false;        // its output goes to stderr
    std::vector<std::string> environment;  // "NAME=value", added to ours
  };

  // Returns once the first runtime among the command's processes has connected, which takes .NET 5 or later.
  static Result<std::unique_ptr<SuspendedCommand>> start(const std::vector<std::string>& words,
                                                         const Options& options,
                                                         const std::function<bool()>& cancelled);
  SuspendedCommand() = default;
  SuspendedCommand(const SuspendedCommand&) = delete;
  SuspendedCommand& operator=(const SuspendedCommand&) = delete;
  ~SuspendedCommand();

  ipc::Endpoint& endpoint() { return *port_; }
  pid_t session() const { return child_->pid(); }
  pid_t runtime_pid() const { return runtime_pid_; }

  std::optional<int> exit_status(int64_t patience_ns = 0) { return child_->exit_status(patience_ns); }

 private:
  std::string folder_;
  std::unique_ptr<ipc::ReverseEndpoint> port_;
  std::optional<ChildProcess> child_;
  pid_t runtime_pid_ = 0;
};

}  // namespace hotprobe::dotnet::eventpipe
