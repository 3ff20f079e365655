#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "dotnet/eventpipe/port_keeper.h"
#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::eventpipe {

// A command whose runtime waits for us before it runs any managed code. It has a session of its own, so that
// Ctrl-C reaches only us and its rundown can still be read. It ends with this object: by SIGTERM, 5 s later
// by SIGKILL. If we are killed it runs on.
class SuspendedCommand : public ipc::Endpoint {
 public:
  struct Options {
    bool keep_stdout_clean = false;  // its output goes to stderr
  };

  // Returns once the first runtime among the command's processes has connected, which takes .NET 5 or later.
  static Result<std::unique_ptr<SuspendedCommand>> start(const std::vector<std::string>& words,
                                                         const Options& options,
                                                         const std::function<bool()>& cancelled);
  SuspendedCommand() = default;
  SuspendedCommand(const SuspendedCommand&) = delete;
  SuspendedCommand& operator=(const SuspendedCommand&) = delete;
  ~SuspendedCommand() override;

  Result<Fd> connect(Deadline deadline) override;
  std::string name() const override { return "the runtime at " + port_; }

  // As from waitpid; nothing if it still runs after `timeout_ns`.
  std::optional<int> exit_status(int64_t timeout_ns = 0);

 private:
  Result<> start_keeper(const std::vector<std::string>& words, const Options& options);

  ChildProcess keeper_;  // before the channels, because it ends only once they are closed
  KeeperChannels channels_;
  pid_t command_ = 0;
  std::string port_;
  std::optional<int> status_;
  bool keeper_lost_ = false;
};

}  // namespace hotprobe::dotnet::eventpipe
