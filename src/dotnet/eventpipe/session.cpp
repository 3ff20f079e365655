#include "dotnet/eventpipe/session.h"

#include <poll.h>

#include <algorithm>

#include "base/text.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/code_event_ids.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int kWaitMs = 100;
constexpr int kTimedWaitMs = 2;
constexpr int64_t kAskTimeoutNs = 10 * kSecond;
constexpr int64_t kUnaskedTimeoutNs = kSecond;

// Returns early on a signal, which may mean "stop".
void wait_for_bytes(const Relay& relay, int wait_ms = kWaitMs) {
  pollfd entry{relay.fd(), POLLIN, 0};
  poll(&entry, 1, wait_ms);
}

bool asks_for_collection(const ipc::Provider& provider) {
  return (provider.keywords & kKeywordOfCollection) != 0 && to_lower(provider.name) == to_lower(kClrProvider);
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
  session.collects_ = std::ranges::any_of(request.providers, asks_for_collection);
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
  seen_open_ns_ = monotonic_ns();
  const Result<> sent = send_all(control_.get(), ipc::stop_tracing_request(id_), deadline);
  if (!sent) return endpoint_->explain(sent.error());
  return {};
}

void Session::time_stop(int64_t timeout_ns) {
  if (!collects_ || !control_ || (stop_ns_ > 0 && !is_stop_unanswered_)) return;
  if (const int64_t now_ns = monotonic_ns(); !relay_.source_closed()) seen_open_ns_ = now_ns;
  is_stop_unanswered_ = !wait_readable(control_.get(), Deadline::after(timeout_ns));
  stop_ns_ = monotonic_ns() - seen_open_ns_;
}

Result<Ending> Session::run(const Consumer& consume, const std::function<bool()>& should_stop) {
  while (!relay_.ended() && !should_stop()) {
    wait_for_bytes(relay_);
    if (const std::string bytes = read(); !bytes.empty()) HP_CHECK(consume(bytes));
  }
  return drain(consume);
}

Result<Ending> Session::drain(const Consumer& consume, int64_t timeout_ns) {
  // In short tries, because a runtime that has exited never connects again, and the lease must be renewed.
  bool asked = false;
  for (const Deadline end = Deadline::after(kAskTimeoutNs); !end.passed(); relay_.renew()) {
    const Result<> attempt = request_stop(Deadline::after(kSecond));
    asked = attempt && control_;
    if (attempt || attempt.error().error_number != ETIMEDOUT) break;
  }
  if (!asked) timeout_ns = kUnaskedTimeoutNs;
  // A runtime that was not asked may be exiting, or may send events for ever.
  const Deadline unasked_end = Deadline::after(kAskTimeoutNs);

  for (Deadline silence = Deadline::after(timeout_ns); !relay_.ended();) {
    if (!asked && unasked_end.passed() && !relay_.source_closed()) return Ending::unanswered;
    time_stop(0);
    wait_for_bytes(relay_, collects_ ? kTimedWaitMs : kWaitMs);
    if (const std::string bytes = read(); !bytes.empty()) {
      HP_CHECK(consume(bytes));
      silence = Deadline::after(timeout_ns);
    } else if (!relay_.ended() && silence.passed()) {
      return Ending::unanswered;
    }
  }
  time_stop(timeout_ns);
  if (relay_.gave_up()) return Ending::abandoned;
  return asked ? Ending::stopped : Ending::runtime_ended;
}

}  // namespace hotprobe::dotnet::eventpipe
