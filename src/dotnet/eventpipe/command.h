#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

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
  pid_t session() const { return pid_; }
  pid_t runtime_pid() const { return runtime_pid_; }

  // As from waitpid; nothing if it still runs after `patience_ns`.
  std::optional<int> exit_status(int64_t patience_ns = 0);

 private:
  Result<> spawn(const std::vector<std::string>& words, const Options& options, const std::string& port);

  std::string folder_;
  std::unique_ptr<ipc::ReverseEndpoint> port_;
  pid_t pid_ = -1;
  pid_t runtime_pid_ = 0;
  std::optional<int> status_;
};

// "exited with status 3", "was killed by signal 9"
std::string describe_exit(int status);

}  // namespace hotprobe::dotnet::eventpipe
