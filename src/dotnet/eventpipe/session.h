#pragma once

#include <functional>

#include "dotnet/eventpipe/relay.h"
#include "dotnet/ipc/endpoint.h"
#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::eventpipe {

enum class Ending : uint8_t {
  stopped,        // as we asked, and the stream was read to its end
  runtime_ended,  // the runtime closed the stream first: it exited or was killed
  abandoned,      // we stalled or fell too far behind, so the watchdog ended the session
  unanswered,     // the runtime could not be asked to stop, or then fell silent
};

// Why the stream may be incomplete; empty for `stopped`.
std::string describe(Ending ending, ipc::Endpoint& endpoint);

// One EventPipe session. It ends with this object, and with hotprobe. The endpoint must outlive it.
class Session {
 public:
  static Result<Session> start(ipc::Endpoint& endpoint, const ipc::TracingRequest& request, Deadline deadline,
                               RelayLimits limits = {});

  using Consumer = std::function<Result<>(std::string_view bytes)>;

  // Gives the nettrace bytes to `consume` until `should_stop` says so (it is asked after each piece, and ten
  // times a second), then drains. A failure of `consume` is returned at once.
  Result<Ending> run(const Consumer& consume, const std::function<bool()>& should_stop);

  // Asks the runtime to stop, and reads on to the end: what it had buffered, and any rundown. Gives up after
  // `patience_ns` without a byte.
  Result<Ending> drain(const Consumer& consume, int64_t patience_ns = 30 * kSecond);

  // For callers with a loop of their own. What has arrived, without waiting. Call it at least once a second.
  std::string read();
  // Returns at once. The stream goes on, and then ends.
  Result<> request_stop(Deadline deadline);
  Relay& stream() { return relay_; }

 private:
  Session(ipc::Endpoint& endpoint, uint64_t id, Relay relay)
      : endpoint_(&endpoint), id_(id), relay_(std::move(relay)) {}

  ipc::Endpoint* endpoint_;
  uint64_t id_;
  Relay relay_;
  Fd control_;  // stays open for the runtime's reply
};

}  // namespace hotprobe::dotnet::eventpipe
