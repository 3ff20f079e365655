#include "kube/node/session.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "kube/frames.h"
#include "kube/node/choice.h"
#include "kube/node/hold.h"
#include "kube/node/worker.h"

namespace hotprobe::kube::node {
namespace {

constexpr int kPollMs = 100;
constexpr size_t kMostQueuedBytes = 1 << 20;

// The client, over our standard input and output.
class Link {
 public:
  Link() {
    set_nonblocking(input_);
    set_nonblocking(output_);
  }

  void queue(FrameKind kind, std::string_view bytes = {}) { queued_ += encode_frames(kind, bytes); }
  bool has_room() const { return queued_.size() < kMostQueuedBytes; }

  // Waits briefly for the client or for one of `others`, and fails once the client is gone.
  Result<std::vector<framing::Frame>> exchange(std::vector<pollfd> others) {
    if (heartbeat_.passed()) {
      queue(FrameKind::heartbeat);
      heartbeat_ = Deadline::after(kHeartbeatNs);
    }
    others.push_back({input_.get(), POLLIN, 0});
    if (!queued_.empty()) others.push_back({output_.get(), POLLOUT, 0});
    poll(others.data(), others.size(), kPollMs);

    const ssize_t written = write(output_.get(), queued_.data(), queued_.size());
    if (written < 0 && errno != EAGAIN) return fail_errno("the client is gone");
    if (written > 0) queued_.erase(0, written);
    decoder_.feed(read_available(input_));
    std::vector<framing::Frame> frames;
    for (;;) {
      HP_TRY(std::optional<framing::Frame> frame, decoder_.next());
      if (!frame) break;
      lease_ = Deadline::after(kLeaseNs);
      frames.push_back(std::move(*frame));
    }
    if (!input_ || lease_.passed()) return fail("the client is gone");
    return frames;
  }

  // The client hangs up when it has the status. If we ended first, so might the pod, with bytes still on
  // their way.
  void end(int status) {
    queue(FrameKind::exit, std::to_string(status));
    while (exchange({})) continue;
  }

 private:
  Fd input_{STDIN_FILENO};
  Fd output_{STDOUT_FILENO};
  framing::Decoder decoder_ = frame_decoder();
  std::string queued_;
  Deadline heartbeat_ = Deadline::after(0);
  Deadline lease_ = Deadline::after(kLeaseNs);
};

// Returns the worker's exit status.
Result<int> relay(Link& link, Worker& worker) {
  const std::array<std::pair<Fd*, FrameKind>, 3> streams{{{&worker.output, FrameKind::output},
                                                          {&worker.messages, FrameKind::messages},
                                                          {&worker.file, FrameKind::file}}};
  for (;;) {
    const std::optional<int> status = worker.status();
    std::vector<pollfd> waits;
    if (link.has_room()) {
      bool drained = true;
      for (const auto& [fd, kind] : streams) {
        const std::string bytes = read_available(*fd);
        if (!bytes.empty()) link.queue(kind, bytes);
        drained = drained && bytes.empty();
        waits.push_back({fd->get(), POLLIN, 0});
      }
      if (status && drained) return *status;
    }
    HP_TRY(const std::vector<framing::Frame> frames, link.exchange(std::move(waits)));
    for (const framing::Frame& frame : frames) {
      const FrameKind kind{frame.kind};
      if (kind == FrameKind::input) worker.type(frame.bytes);
      if (kind == FrameKind::window) worker.resize(frame.bytes);
      if (kind == FrameKind::stop) worker.stop();
    }
  }
}

Result<int> serve(runtime::Drivers drivers, Link& link, const SessionOptions& options) {
  HP_TRY(const Choice choice, choose_process(drivers, options.candidates, options.process));
  link.queue(FrameKind::container, choice.container);
  HP_TRY(const auto worker, Worker::start(options, choice.pid));
  return relay(link, *worker);
}

}  // namespace

Result<> run_session(runtime::Drivers drivers, const SessionOptions& options) {
  if (options.protocol != kProtocol) {
    return fail_with_fix(fmt::format("the node's hotprobe speaks protocol {}, and the client's {}", kProtocol,
                                     options.protocol),
                         "use the same version on both");
  }
  if (options.command.empty()) return fail_usage("a session needs -- COMMAND");
  const Fd presence = join_hold();
  Link link;
  const Result<int> status = serve(drivers, link, options);
  if (!status) link.queue(FrameKind::messages, fmt::format("hotprobe: {}\n", status.error().message));
  link.end(status.value_or(1));
  return {};
}

}  // namespace hotprobe::kube::node
