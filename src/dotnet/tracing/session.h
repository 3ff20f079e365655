#pragma once

#include "dotnet/eventpipe/session.h"
#include "dotnet/runtime/diagnostics_port.h"

namespace hotprobe::dotnet::tracing {

using eventpipe::Relay;

// A session of a local process.
class Session : public eventpipe::Session {
 public:
  static Result<Session> start(const target::Process& /*process*/, runtime::DiagnosticsPort& port,
                               const ipc::TracingRequest& request, Deadline deadline) {
    HP_TRY(eventpipe::Session session, eventpipe::Session::start(port, request, deadline));
    return Session{std::move(session)};
  }

  Result<> request_stop(runtime::DiagnosticsPort& /*port*/, Deadline deadline) {
    return eventpipe::Session::request_stop(deadline);
  }
};

}  // namespace hotprobe::dotnet::tracing
