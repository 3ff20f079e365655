#include "dotnet/eventpipe/session.h"

#include <poll.h>

#include <algorithm>

#include "dotnet/eventpipe/buffer.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int kWaitMs = 100;
constexpr int64_t kAskPatienceNs = 10 * kSecond;
constexpr int64_t kUnaskedPatienceNs = kSecond;

// Returns early on a signal, which may mean "stop".
void wait_for_bytes(const Relay& relay) {
  pollfd entry{relay.fd(), POLLIN, 0};
  poll(&entry, 1, kWaitMs);
}

}  // namespace

std::string describe(Ending ending, ipc::Endpoint& endpoint) {
  switch (ending) {
    case Ending::stopped:
      return "";
    case Ending::runtime_ended:
      return endpoint.why_lost();
    case Ending::abandoned:
      return "hotprobe stalled or fell behind, so its EventPipe session was ended to protect the target";
    case Ending::unanswered:
      return "the runtime did not send its last events in time: it is hung or paused, or its socket is gone";
  }
  return "";
}

Result<Session> Session::start(ipc::Endpoint& endpoint, const ipc::TracingRequest& request, Deadline deadline,
                               RelayLimits limits) {
  ipc::TracingRequest sent = request;
  Claim claim;
  if (const auto room = endpoint.memory()) {
    claim = Claim(*room);
    sent.buffer_mb = claim_buffer_mb(claim, *room, request.buffer_mb, request.forces_buffer);
    if (room->holds_us && !request.forces_buffer) {
      const size_t backlog_bytes = std::max(room->headroom_bytes / 16, uint64_t{sent.buffer_mb} << 20);
      limits.buffer_bytes = std::min(limits.buffer_bytes, backlog_bytes);
    }
  }
  HP_TRY(Fd socket, endpoint.connect(deadline));
  const int64_t asked_ns = monotonic_ns();
  Result<uint64_t> id = ipc::start_tracing(socket.get(), sent, deadline);
  if (!id && id.error().error_number == ENOSYS) {
    sent.rundown = (request.rundown_keywords & ipc::kRundownOfCode) != 0;
    sent.rundown_keywords = ipc::kDefaultRundown;
    HP_TRY(socket, endpoint.connect(deadline));
    id = ipc::start_tracing(socket.get(), sent, deadline);
  }
  const int64_t answer_ns = monotonic_ns() - asked_ns;
  if (!id) return endpoint.explain(id.error());
  HP_TRY(Relay relay, Relay::start(std::move(socket), {.lifeline = endpoint.lifeline(),
                                                       .stop_request = ipc::stop_tracing_request(*id),
                                                       .limits = limits}));
  Session session(endpoint, *id, std::move(relay));
  session.claim_ = std::move(claim);
  session.buffer_mb_ = sent.buffer_mb;
  session.answer_ns_ = answer_ns;
  return session;
}

std::string Session::read() {
  endpoint_->tend();
  return relay_.read();
}

Result<> Session::request_stop(Deadline deadline) {
  // The runtime can give the id of an ended session to another tool's.
  if (relay_.ended() || relay_.source_closed() || control_) return {};
  HP_TRY(control_, endpoint_->connect(deadline));
  const Result<> sent = send_all(control_.get(), ipc::stop_tracing_request(id_), deadline);
  if (!sent) return endpoint_->explain(sent.error());
  return {};
}

Result<Ending> Session::run(const Consumer& consume, const std::function<bool()>& should_stop) {
  while (!relay_.ended() && !should_stop()) {
    wait_for_bytes(relay_);
    if (const std::string bytes = read(); !bytes.empty()) HP_CHECK(consume(bytes));
  }
  return drain(consume);
}

Result<Ending> Session::drain(const Consumer& consume, int64_t patience_ns) {
  // In short tries, because a runtime that has exited never connects again, and the lease must be renewed.
  bool asked = false;
  for (const Deadline end = Deadline::after(kAskPatienceNs); !end.passed(); relay_.renew()) {
    const Result<> attempt = request_stop(Deadline::after(kSecond));
    asked = attempt && control_;
    if (attempt || attempt.error().error_number != ETIMEDOUT) break;
  }
  if (!asked) patience_ns = kUnaskedPatienceNs;
  // A runtime that was not asked may be exiting, or may send events for ever.
  const Deadline unasked_end = Deadline::after(kAskPatienceNs);

  for (Deadline silence = Deadline::after(patience_ns); !relay_.ended();) {
    if (!asked && unasked_end.passed() && !relay_.source_closed()) return Ending::unanswered;
    wait_for_bytes(relay_);
    if (const std::string bytes = read(); !bytes.empty()) {
      HP_CHECK(consume(bytes));
      silence = Deadline::after(patience_ns);
    } else if (!relay_.ended() && silence.passed()) {
      return Ending::unanswered;
    }
  }
  if (relay_.gave_up()) return Ending::abandoned;
  return asked ? Ending::stopped : Ending::runtime_ended;
}

}  // namespace hotprobe::dotnet::eventpipe
