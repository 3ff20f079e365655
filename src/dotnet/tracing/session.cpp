#include "dotnet/tracing/session.h"

namespace hotprobe::dotnet::tracing {

Result<Session> Session::start(const target::Process& process, runtime::DiagnosticsPort& port,
                               const ipc::TracingRequest& request, Deadline deadline) {
  RelayOptions options{.server_pid = process.pid()};
  HP_TRY(const target::RootFs root, process.root());
  if (auto located = root.locate(port.path())) options.port = std::move(*located);

  HP_TRY(Fd socket, port.connect(deadline));
  const Result<uint64_t> id = ipc::start_tracing(socket.get(), request, deadline);
  if (!id)
    return id.error().error_number == ETIMEDOUT ? runtime::no_answer_from(process) : Failure(id.error());
  options.stop_request = ipc::stop_tracing_request(*id);
  HP_TRY(Relay relay, Relay::start(std::move(socket), options));
  return Session(*id, std::move(relay));
}

Result<> Session::request_stop(runtime::DiagnosticsPort& port, Deadline deadline) {
  // The runtime can give the id of an ended session to another tool's.
  if (relay_.ended() || control_) return {};
  HP_TRY(control_, port.connect(deadline));
  return send_all(control_.get(), ipc::stop_tracing_request(id_), deadline);
}

}  // namespace hotprobe::dotnet::tracing
