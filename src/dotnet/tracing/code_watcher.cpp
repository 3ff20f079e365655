#include "dotnet/tracing/code_watcher.h"

#include <algorithm>

#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/events/code_events.h"
#include "dotnet/nettrace/reader.h"
#include "target/cgroup.h"

namespace hotprobe::dotnet::tracing {
namespace {

using eventpipe::Relay;
using eventpipe::Session;

// Both are limits: the runtime allocates only what the events need.
constexpr uint32_t kLiveBufferMb = 4;
constexpr uint32_t kRundownBufferMb = 64;

constexpr int kMaxRestarts = 3;
constexpr int64_t kRestartTimeoutNs = 2 * kSecond;

// At most a quarter of what the target's container has left.
uint32_t affordable_mb(const target::Process& process, uint32_t wanted_mb) {
  const auto memory = target::Cgroup(process).memory();
  return memory ? std::clamp<uint64_t>(memory->headroom_bytes() / 4 >> 20, 1, wanted_mb) : wanted_mb;
}

}  // namespace

class CodeWatcher::Stream : nettrace::Handler {
 public:
  Stream(Session session, CodeMap& table, int64_t asked_ns)
      : session_(std::move(session)), events_(table), asked_ns_(asked_ns) {}

  Session& session() { return session_; }
  const events::CodeEvents& events() const { return events_; }
  uint64_t lost_events() const { return reader_.lost_events() + events_.malformed(); }

  Result<> read() {
    // Bounded, so that a flood of events cannot keep us from the samples.
    const Deadline enough = Deadline::after(50 * kMillisecond);
    for (std::string bytes; !enough.passed() && !(bytes = session_.stream().read()).empty();)
      HP_CHECK(reader_.push(bytes));
    return {};
  }

 private:
  // The runtime's clock is CLOCK_MONOTONIC, but a time namespace shifts it. The session began between our
  // request and its answer.
  void on_start(const nettrace::TraceInfo& info) override {
    info_ = info;
    start_ns_ = unix_from_monotonic(std::clamp(info.start_ticks, asked_ns_, answered_ns_));
  }
  void on_event(const nettrace::Event& event) override {
    events_.add(event, start_ns_ + info_.ns_since_start(event.ticks));
  }

  Session session_;
  events::CodeEvents events_;
  nettrace::Reader reader_{*this};
  nettrace::TraceInfo info_;
  int64_t asked_ns_;
  int64_t answered_ns_ = monotonic_ns();
  int64_t start_ns_ = 0;
};

CodeWatcher::CodeWatcher(const target::Process& process, runtime::DiagnosticsPort port, bool force)
    : process_(process), port_(std::move(port)), force_(force) {}

CodeWatcher::~CodeWatcher() = default;

Result<std::unique_ptr<CodeWatcher>> CodeWatcher::start(const target::Process& process, Deadline deadline,
                                                        bool force) {
  HP_TRY(runtime::DiagnosticsPort port, runtime::DiagnosticsPort::find(process, deadline));
  auto watcher = std::make_unique<CodeWatcher>(process, std::move(port), force);
  HP_CHECK(watcher->open_streams(deadline));
  return watcher;
}

Result<> CodeWatcher::open_streams(Deadline deadline, const std::function<void()>& meanwhile) {
  const auto open = [&](const ipc::TracingRequest& request) -> Result<std::unique_ptr<Stream>> {
    const int64_t asked_ns = monotonic_ns();
    HP_TRY(Session session, Session::start(port_, request, deadline));
    return std::make_unique<Stream>(std::move(session), table_, asked_ns);
  };
  const ipc::Provider new_code{.name = std::string(events::kRuntimeProvider),
                               .keywords = events::kLoaderKeyword | events::kJitKeyword |
                                           events::kIlMapKeyword | events::kReadyToRunKeyword,
                               .level = events::kVerboseLevel};
  eventpipe::SafeRundown rundown;
  if (!force_) {
    HP_TRY(rundown, eventpipe::safe_rundown(port_, meanwhile));
  }
  lists_all_code_ = rundown.warning.empty();
  if (!lists_all_code_) problems_.insert(rundown.warning);
  // In this order, no code falls between the two.
  HP_TRY(live_, open({.buffer_mb = affordable_mb(process_, kLiveBufferMb), .providers = {new_code}}));
  // A session needs a provider. One that does not exist leaves the others alone.
  HP_TRY(rundown_, open({.buffer_mb = affordable_mb(process_, kRundownBufferMb),
                         .rundown = true,
                         .rundown_keywords = rundown.keywords,
                         .providers = {{.name = "Hotprobe-Rundown"}}}));
  return rundown_->session().request_stop(deadline);
}

void CodeWatcher::poll_stream(std::unique_ptr<Stream>& stream) {
  if (!stream) return;
  const Result<> read = stream->read();
  if (!read) problems_.insert("the runtime's EventPipe stream is corrupt: " + read.error().message);
  if (stream->lost_events() > 0) problems_.insert("the runtime dropped EventPipe events that name methods");
  const Relay& relay = stream->session().stream();
  if (read && !relay.ended()) return;
  if (relay.gave_up()) {
    interrupted_ = true;
    problems_.insert("hotprobe stalled, so its EventPipe session was ended to protect the target");
  }
  if (stream == rundown_ && lists_all_code_ && !stream->events().rundown_complete())
    problems_.insert("the runtime's list of its methods ended early");
  stream.reset();
}

void CodeWatcher::poll_streams() {
  poll_stream(rundown_);
  poll_stream(live_);
  if (table_.overflowed()) problems_.insert("the process has more methods than hotprobe keeps names for");
}

void CodeWatcher::poll(const std::function<void()>& meanwhile) {
  poll_streams();
  if (!interrupted_ || live_ || rundown_ || restarts_ == kMaxRestarts) return;
  interrupted_ = false;
  ++restarts_;
  meanwhile();
  if (const Result<> opened = open_streams(Deadline::after(kRestartTimeoutNs), meanwhile); !opened)
    problems_.insert(opened.error().message);
}

bool CodeWatcher::finish(Deadline deadline) {
  poll_streams();
  // If this fails the process is gone or stuck, and the relay makes its own attempt.
  if (live_ && !live_->session().request_stop(deadline)) deadline = Deadline::after(100 * kMillisecond);
  while ((live_ || rundown_) && !deadline.passed()) {
    wait_readable((rundown_ ? rundown_ : live_)->session().stream().fd(), Deadline::after(20 * kMillisecond));
    poll_streams();
  }
  const bool ended = !live_ && !rundown_;
  if (!ended && process_.alive())
    problems_.insert("the runtime did not send its last EventPipe events in time");
  live_.reset();
  rundown_.reset();
  return ended;
}

}  // namespace hotprobe::dotnet::tracing
