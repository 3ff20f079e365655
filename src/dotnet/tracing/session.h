#pragma once

#include "dotnet/ipc/tracing.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/tracing/relay.h"

namespace hotprobe::dotnet::tracing {

// One EventPipe session of a running process. It ends with this object, and with hotprobe.
class Session {
 public:
  static Result<Session> start(const target::Process& process, runtime::DiagnosticsPort& port,
                               const ipc::TracingRequest& request, Deadline deadline);

  // Returns at once. The stream goes on with what is buffered and any rundown, and then ends.
  Result<> request_stop(runtime::DiagnosticsPort& port, Deadline deadline);

  // The nettrace bytes. Read them at least once a second, or the session ends.
  Relay& stream() { return relay_; }

 private:
  Session(uint64_t id, Relay relay) : id_(id), relay_(std::move(relay)) {}

  uint64_t id_;
  Relay relay_;
  Fd control_;  // stays open for the runtime's reply
};

}  // namespace hotprobe::dotnet::tracing
