#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::ipc {

Failure Endpoint::explain(const Error& error) const {
  Error worded = error;
  if (error.error_number == ETIMEDOUT) {
    worded.message = fmt::format(
        "timed out waiting for {} to answer: it is hung, paused, or busy with another tool's request",
        name());
  } else if (error.error_number == ECONNRESET || error.error_number == EPIPE) {
    worded.message = name() + " closed the connection without an answer";
    worded.error_number = ECONNRESET;  // EPIPE stands for our own output
  }
  return Failure(std::move(worded));
}

Result<Reply> ask(Endpoint& endpoint, CommandId command, std::string_view payload, Deadline deadline) {
  HP_TRY(const Fd connection, endpoint.connect(deadline));
  Result<Reply> reply = exchange(connection.get(), command, payload, deadline);
  if (!reply) return endpoint.explain(reply.error());
  return reply;
}

Lifeline DialledEndpoint::lifeline() const {
  return {.connect = [dial = dial_](const Fd&) {
    Result<Fd> connection = dial(Deadline::after(500 * kMillisecond));
    return connection ? std::move(*connection) : Fd();
  }};
}

}  // namespace hotprobe::dotnet::ipc
