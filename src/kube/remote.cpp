#include "kube/remote.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"

namespace hotprobe::kube {
namespace {

constexpr int kPumpMs = 50;
constexpr size_t kMaxFramesAtOnce = 64;

}  // namespace

Remote::Remote(Pod target, Subprocess kubectl)
    : pod(std::move(target)),
      channel_(open_channel(std::move(kubectl.output), std::move(kubectl.input))),
      kubectl_(std::move(kubectl)) {}

void Remote::send(FrameKind kind, std::string_view bytes) {
  if (!channel_) return;
  channel_->queue(kind, bytes);
  std::ignore = channel_->flush();  // if kubectl has gone, its output ends too
}

void Remote::finish(Result<> outcome) {
  outcome_ = std::move(outcome);
  channel_.reset();
  kubectl_ = {};
}

std::string Remote::take_answer() {
  if (answers.empty()) return {};
  std::string answer = std::move(answers.front());
  answers.pop_front();
  return answer;
}

void Remote::take(framing::Frame frame) {
  lease_ = Deadline::after(kLeaseNs);
  const FrameKind kind{frame.kind};
  if (kind == FrameKind::container) container = valid_utf8(frame.bytes);
  if (kind == FrameKind::notice) messages.emplace_back(MessageKind::notice, frame.bytes);
  if (kind == FrameKind::warning) messages.emplace_back(MessageKind::warning, frame.bytes);
  if (kind == FrameKind::outcome) {
    const auto error = codec::decode<std::optional<Error>>(frame.bytes);
    finish(!error ? Failure(error.error()) : *error ? Failure(**error) : Result<>());
  }
  if (kind == FrameKind::answer) answers.push_back(std::move(frame.bytes));
}

void Remote::receive() {
  for (size_t count = 0; channel_ && count < kMaxFramesAtOnce; ++count) {
    auto frame = channel_->receive();
    if (!frame && frame.error().error_number != ECONNRESET) return finish(Failure(frame.error()));
    if (!frame) channel_.reset();
    if (!frame || !*frame) break;
    take(std::move(**frame));
  }
  if (outcome_) return;
  kubectl_errors_ += read_available(kubectl_.errors);
  if (lease_.passed()) return finish(fail("the node has not answered for {}", format_duration(kLeaseNs)));
  if (channel_ || kubectl_.errors) return;
  if (!container.empty())
    return finish(fail("the connection to the node ended early, or hotprobe's pod did"));
  // A session that cannot speak our protocol has only its standard error.
  constexpr std::string_view kErrorPrefix = "hotprobe: ";
  if (std::string_view errors = kubectl_errors_; errors.starts_with(kErrorPrefix))
    return finish(fail("{}", take_until(errors, '\n').substr(kErrorPrefix.size())));
  finish(Failure(explain_kubectl(kubectl_errors_)));
}

Result<> Remotes::start(std::span<const Pod> pods, Request request) {
  HP_CHECK(hosts_.provide_for(pods));
  for (const Pod& pod : pods) {
    const Host& host = hosts_.of(pod);
    const Words words{"exec", "--stdin",  host.name,      fmt::format("--container={}", kHostContainer),
                      "--",   "hotprobe", "kube-session", fmt::format("--protocol={}", kProtocol)};
    // Ctrl-C must not cut the connection over which the result is still to come.
    HP_TRY(Subprocess child, Subprocess::start(kubectl_.command(host.space, words), /*own_group=*/true));
    request.candidates.clear();
    for (const Container& container : pod.containers)
      request.candidates.push_back(container.name + "=" + container.id);
    remotes_.emplace_back(pod, std::move(child)).send(FrameKind::request, codec::encode(request));
  }
  return {};
}

void Remotes::pump() {
  if (next_heartbeat_.passed()) {
    send(FrameKind::heartbeat);
    next_heartbeat_ = Deadline::after(kHeartbeatNs);
  }
  std::vector<pollfd> waits;
  for (const Remote& remote : remotes_) {
    if (remote.channel_) waits.push_back({remote.channel_->fd(), POLLIN, 0});
    waits.push_back({remote.kubectl_.errors.get(), POLLIN, 0});
  }
  poll(waits.data(), waits.size(), kPumpMs);
  for (Remote& remote : remotes_) remote.receive();
}

void Remotes::send(FrameKind kind) {
  for (Remote& remote : remotes_) remote.send(kind);
}

bool Remotes::finished() const {
  return std::ranges::all_of(remotes_, [](const Remote& remote) { return remote.outcome().has_value(); });
}

std::vector<Error> Remotes::errors() const {
  std::vector<Error> errors;
  for (const Remote& remote : remotes_) {
    const std::optional<Result<>>& outcome = remote.outcome();
    if (outcome && !*outcome) errors.push_back(wrap(outcome->error(), "pod " + remote.pod.name).error());
  }
  return errors;
}

}  // namespace hotprobe::kube
