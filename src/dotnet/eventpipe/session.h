#pragma once

#include <functional>

#include "dotnet/eventpipe/claim.h"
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
  // `timeout_ns` without a byte.
  Result<Ending> drain(const Consumer& consume, int64_t timeout_ns = 30 * kSecond);

  // For callers with a loop of their own. What has arrived, without waiting. Call it at least once a second.
  std::string read();
  // Returns at once. The stream goes on, and then ends.
  Result<> request_stop(Deadline deadline);
  Relay& stream() { return relay_; }

  // Less than was asked for, if other sessions had claimed the target's memory.
  uint32_t buffer_mb() const { return buffer_mb_; }
  // How long the runtime took to start it. That includes any collection that the request sets off in CoreCLR.
  int64_t answer_ns() const { return answer_ns_; }
  // Before .NET 10, such a session sets off a second collection as it stops, between the end of its stream
  // and the runtime's answer. drain() waits for that, and this is how long it took at most.
  int64_t stop_ns() const { return stop_ns_; }
  bool is_stop_unanswered() const { return is_stop_unanswered_; }

 private:
  Session(ipc::Endpoint& endpoint, uint64_t id, Relay relay)
      : endpoint_(&endpoint), id_(id), relay_(std::move(relay)) {}

  void time_stop(int64_t timeout_ns);

  ipc::Endpoint* endpoint_;
  uint64_t id_;
  Relay relay_;
  Fd control_;  // stays open for the runtime's reply
  Claim claim_;
  uint32_t buffer_mb_ = 0;
  int64_t answer_ns_ = 0;
  bool collects_ = false;
  int64_t seen_open_ns_ = 0;
  int64_t stop_ns_ = 0;
  bool is_stop_unanswered_ = false;
};

}  // namespace hotprobe::dotnet::eventpipe
