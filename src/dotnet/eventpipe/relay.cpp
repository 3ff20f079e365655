#include "dotnet/eventpipe/relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <optional>
#include <vector>

#include "base/forked.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int kGaveUpStatus = 3;
constexpr int kPollMs = 100;
constexpr size_t kPieceBytes = 64 << 10;
constexpr size_t kMaxBytesPerRead = 1 << 20;
constexpr int64_t kStartTimeoutNs = 30 * kSecond;
constexpr int64_t kStopTimeoutNs = 5 * kSecond;
constexpr int64_t kExitTimeoutNs = 500 * kMillisecond;

bool is_transient(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

// Appends what is there. False once the peer has closed.
bool receive_some(int socket, std::string& out) {
  std::array<char, kPieceBytes> piece;
  const ssize_t size = recv(socket, piece.data(), piece.size(), MSG_DONTWAIT);
  if (size > 0) out.append(piece.data(), size);
  return size > 0 || is_transient(size);
}

// A relay that is frozen with its container cannot read, and the runtime would wait for it under its lock. So
// the kernel kills a relay that stops winding this up, which closes the stream. Under cgroup v1 that signal
// waits for the thaw.
class DeadMansSwitch {
 public:
#ifdef __APPLE__
  void wind() {}
  void release() {}
#else
  DeadMansSwitch() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  }
  void wind() { fire_after(kFrozenSeconds); }
  void release() { fire_after(0); }

 private:
  void fire_after(time_t seconds) {
    const itimerspec once{.it_value = {seconds, 0}};
    if (exists_) timer_settime(timer_, 0, &once, nullptr);
  }

  static constexpr time_t kFrozenSeconds = 3;
  timer_t timer_{};
  bool exists_ = false;
#endif
};

// The child's side.
class Pump {
 public:
  Pump(Fd stream, Fd channel, Fd source_open, const RelayOptions& options)
      : stream_(std::move(stream)),
        channel_(std::move(channel)),
        source_open_(std::move(source_open)),
        options_(options),
        lease_(Deadline::after(options.limits.lease_ns)) {}

  int run() {
    while (stream_ || (channel_ && !queue_.empty())) {
      if (stream_) switch_.wind();
      const auto channel_events = static_cast<short>(POLLIN | (queue_.empty() ? 0 : POLLOUT));
      std::array<pollfd, 2> waits{{{stream_.get(), POLLIN}, {channel_.get(), channel_events}}};
      poll(waits.data(), waits.size(), kPollMs);
      if (stream_) take_from_target();
      if (channel_) serve_parent();
      const bool behind = overflowed_ || queued_bytes_ > options_.limits.buffer_bytes;
      if (stream_ && !closing_ && (!channel_ || lease_.passed() || behind)) end_session();
      if (closing_ && closing_->passed()) close_stream();
    }
    return closing_ ? kGaveUpStatus : 0;
  }

 private:
  void take_from_target() {
    std::string piece;
    if (!receive_some(stream_.get(), piece)) return close_stream();
    overflowed_ = overflowed_ || queued_bytes_ + piece.size() > 2 * options_.limits.buffer_bytes;
    if (overflowed_ || piece.empty() || !channel_) return;
    queued_bytes_ += piece.size();
    if (!queue_.empty() && queue_.back().size() < kPieceBytes) {
      queue_.back() += piece;
    } else {
      queue_.push_back(std::move(piece));
    }
  }

  void serve_parent() {
    std::string heartbeats;
    if (!receive_some(channel_.get(), heartbeats)) return channel_.reset();
    if (!heartbeats.empty()) lease_ = Deadline::after(options_.limits.lease_ns);
    if (queue_.empty()) return;
    std::string& piece = queue_.front();
    const ssize_t sent = send(channel_.get(), piece.data(), piece.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent <= 0) return;
    queued_bytes_ -= sent;
    if (piece.erase(0, sent).empty()) queue_.pop_front();
  }

  void end_session() {
    const ipc::Lifeline& lifeline = options_.lifeline;
    if (lifeline.connect) control_ = lifeline.connect(lifeline.kept);
    const bool asked =
        control_ && send_all(control_.get(), options_.stop_request, Deadline::after(kPollMs * kMillisecond));
    closing_ = Deadline::after(asked ? kStopTimeoutNs : 0);
  }

  // Shutting down also works while another process still has a copy of the descriptor.
  void close_stream() {
    shutdown(stream_.get(), SHUT_RDWR);
    stream_.reset();
    control_.reset();
    source_open_.reset();
    switch_.release();
  }

  Fd stream_;
  Fd channel_;
  Fd source_open_;
  Fd control_;
  DeadMansSwitch switch_;
  const RelayOptions& options_;
  Deadline lease_;
  std::optional<Deadline> closing_;
  std::deque<std::string> queue_;
  size_t queued_bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace

Result<Relay> Relay::start(Fd stream, const RelayOptions& options) {
  HP_TRY(auto channel, socket_pair());
  HP_TRY(auto source_open, socket_pair());
  const auto pump = [&] {
    withstand_signals();
    send(source_open.second.get(), "", 1, MSG_NOSIGNAL);
    close_all_but(
        {stream.get(), channel.second.get(), source_open.second.get(), options.lifeline.kept.get()});
    return Pump(std::move(stream), std::move(channel.second), std::move(source_open.second), options).run();
  };
  // A relay that takes longer to exit is still waiting for the target, and ends by itself.
  HP_TRY(ChildProcess child,
         ChildProcess::fork("the process that reads EventPipe", {0, kExitTimeoutNs}, pump));
  // Until it says so, a SIGSTOP would hold it for good, so no rundown may begin.
  source_open.second.reset();
  if (receive_exactly(source_open.first.get(), 1, Deadline::after(kStartTimeoutNs)))
    return Relay(std::move(channel.first), std::move(source_open.first), std::move(child));
  child.signal(SIGKILL);
  return fail("the process that reads EventPipe did not start");
}

void Relay::renew() {
  if (!ended()) send(channel_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool Relay::source_closed() const {
  return wait_readable(source_open_.get(), Deadline::after(0));
}

std::string Relay::read() {
  std::string bytes;
  if (ended()) return bytes;
  renew();
  for (size_t before = SIZE_MAX; bytes.size() != before && bytes.size() < kMaxBytesPerRead && !ended();) {
    before = bytes.size();
    if (!receive_some(channel_.get(), bytes)) reap();
  }
  return bytes;
}

// Only its exit closes the channel, but on a busy machine that can take a while to complete.
void Relay::reap() {
  channel_.reset();
  gave_up_ = child_.exit_status(kStartTimeoutNs).value_or(0) != 0;
}

}  // namespace hotprobe::dotnet::eventpipe
