#include "kube/node/session.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child_process.h"
#include "base/codec.h"
#include "base/forked.h"
#include "base/messages.h"
#include "base/oom.h"
#include "base/run_length.h"
#include "kube/node/choice.h"
#include "kube/node/hold.h"

namespace hotprobe::kube::node {
namespace {

constexpr int kPollMs = 100;
constexpr size_t kMaxQueuedBytes = 1 << 20;
// For the child to let go of the target.
constexpr int64_t kGraceNs = 20 * kSecond;

std::string encode_outcome(const Result<>& outcome) {
  return codec::encode(outcome ? std::nullopt : std::optional(outcome.error()));
}

int work(runtime::Drivers drivers, const Request& request, const Serve& serve, Fd socket) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  close_all_but({STDERR_FILENO, socket.get()});
  for (int stream = 0; stream < STDERR_FILENO; ++stream) open("/dev/null", O_RDWR);
  catch_stop_signals(RepeatedStop::ignored);
  be_first_oom_victim();  // and not the agent, which shares the pod's limit
  Client client(std::move(socket));
  redirect_messages([&](MessageKind kind, std::string_view text) {
    std::ignore = client.send(kind == MessageKind::notice ? FrameKind::notice : FrameKind::warning, text);
  });
  const Result<Choice> choice = choose_process(drivers, request.candidates, request.process);
  Result<> outcome = choice ? client.send(FrameKind::container, choice->container) : Failure(choice.error());
  if (outcome) outcome = serve(choice->pid, request, client);
  return client.send(FrameKind::outcome, encode_outcome(outcome)) ? 0 : 1;
}

Failure explain_death(std::optional<int> status) {
  if (status && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL)
    return fail("hotprobe was killed on the node, as it is at its pod's memory limit");
  return fail("hotprobe {} on the node", status ? describe_exit(*status) : "ended unexpectedly");
}

// Passes frames on until the client hangs up. It does so once it has the outcome: if we ended first, so might
// the pod, with bytes still on their way.
Result<> relay(framing::Channel& client, ChildProcess& worker, std::optional<framing::Channel> from_worker) {
  Deadline lease = Deadline::after(kLeaseNs);
  for (Deadline heartbeat = Deadline::after(0); !lease.passed();) {
    if (heartbeat.passed()) {
      client.queue(FrameKind::heartbeat);
      heartbeat = Deadline::after(kHeartbeatNs);
    }
    while (from_worker && client.queued() < kMaxQueuedBytes) {
      const auto frame = from_worker->receive();
      if (frame && !*frame) break;
      if (frame) client.queue((*frame)->kind, (*frame)->bytes);
      if (!frame)
        client.queue(FrameKind::outcome, encode_outcome(explain_death(worker.exit_status(kSecond))));
      if (!frame || FrameKind{(*frame)->kind} == FrameKind::outcome) from_worker.reset();
    }
    HP_CHECK(client.flush());
    const bool has_room = from_worker && client.queued() < kMaxQueuedBytes;
    std::array<pollfd, 3> waits{{{client.fd(), POLLIN, 0},
                                 {client.queued() > 0 ? STDOUT_FILENO : -1, POLLOUT, 0},
                                 {has_room ? from_worker->fd() : -1, POLLIN, 0}}};
    poll(waits.data(), waits.size(), kPollMs);
    for (;;) {
      HP_TRY(const auto frame, client.receive());
      if (!frame) break;
      lease = Deadline::after(kLeaseNs);
      if (FrameKind{frame->kind} == FrameKind::stop) worker.signal(SIGTERM);
      if (FrameKind{frame->kind} != FrameKind::cut || !from_worker) continue;
      from_worker->queue(FrameKind::cut);
      std::ignore = from_worker->flush();
    }
  }
  return {};
}

}  // namespace

Result<> Client::send(FrameKind kind, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  channel_.queue(kind, bytes);
  return channel_.drain(Deadline::after(kUntilStoppedNs));
}

bool Client::wants_cut() {
  const std::lock_guard lock(mutex_);
  return channel_.receive().value_or(std::nullopt).has_value();
}

Result<> run_session(runtime::Drivers drivers, int protocol, const Serve& serve) {
  if (protocol != kProtocol) {
    return fail_with_fix(
        fmt::format("the node's hotprobe speaks protocol {}, and the client's {}", kProtocol, protocol),
        "use the same version on both");
  }
  const Fd presence = join_hold();
  framing::Channel client = open_channel(Fd(STDIN_FILENO), Fd(STDOUT_FILENO));
  HP_TRY(const framing::Frame first, client.await(Deadline::after(kLeaseNs)));
  HP_TRY(const auto request, codec::decode<Request>(first.bytes));
  HP_TRY(auto ends, socket_pair());
  const auto body = [&] { return work(drivers, request, serve, std::move(ends.second)); };
  HP_TRY(ChildProcess worker, ChildProcess::fork("the command", {SIGTERM, kGraceNs}, body));
  ends.second.reset();
  std::ignore = relay(client, worker, open_channel(std::move(ends.first)));
  return {};
}

}  // namespace hotprobe::kube::node
