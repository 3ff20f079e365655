#pragma once

#include "dotnet/eventpipe/kept_rundown.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/eventpipe/stream_stats.h"
#include "dotnet/ipc/process.h"

namespace hotprobe::dotnet::eventpipe {

// Gives a saved trace its rundown. A session's own cannot be called off, and by the time it comes the process
// may be unloading assemblies. So the compiled methods are listed in other sessions, each right after a
// check, and added to the end of the trace.
class TraceNames {
 public:
  using Warn = std::function<void(std::string_view)>;
  TraceNames(ipc::Endpoint& endpoint, Warn warn) : endpoint_(endpoint), warn_(std::move(warn)) {}

  // Takes out of `request` what is not safe in it. `is_our_command`: it waits suspended, and ends with us.
  Result<> prepare(ipc::TracingRequest& request, const ipc::ProcessInfo& process, bool is_our_command);

  // As Session::run. `consume` must give each piece to `stats`.
  Result<Ending> run(Session& trace, const StreamStats& stats, const Session::Consumer& consume,
                     const std::function<bool()>& should_stop);

 private:
  Result<> check();
  void poll();
  void catch_up(bool trace_has_rundown, bool runtime_answers);

  ipc::Endpoint& endpoint_;
  Warn warn_;
  std::optional<Session> new_code_;
  KeptRundown kept_;
  nettrace::Reader reader_{kept_};
  bool has_older_code_ = false;  // `kept_` reaches back to the start of the process
  bool has_refused_ = false;     // and has warned of it
};

}  // namespace hotprobe::dotnet::eventpipe
