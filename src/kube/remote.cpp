#include "kube/remote.h"

#include <poll.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace hotprobe::kube {
namespace {

constexpr int kPumpMs = 50;
constexpr std::string_view kErrorPrefix = "hotprobe: ";
constexpr int kKilledStatus = 137;

Words session_words(const Host& host, const Pod& pod, const RemoteCommand& command) {
  Words words{"exec", "--stdin",  host.name,      fmt::format("--container={}", kHostContainer),
              "--",   "hotprobe", "kube-session", fmt::format("--protocol={}", kProtocol)};
  for (const Container& container : pod.containers)
    words.push_back(fmt::format("--candidate={}={}", container.name, container.id));
  if (!command.process.empty()) words.push_back("--process=" + command.process);
  if (!command.file.empty()) words.push_back("--file=" + command.file);
  if (!command.window.empty()) words.push_back("--window=" + command.window);
  if (!command.colour) words.emplace_back("--no-colour");
  words.emplace_back("--");
  words.insert(words.end(), command.words.begin(), command.words.end());
  return words;
}

Result<> outcome_of(int status, const std::string& error) {
  if (status == 0) return {};
  if (!error.empty())
    return Failure(Error{.message = error, .kind = status == 2 ? ErrorKind::usage : ErrorKind::other});
  if (status == kKilledStatus)
    return fail("hotprobe was killed on the node, as it is at its pod's memory limit");
  return fail("hotprobe ended on the node with status {}", status);
}

}  // namespace

void Remote::send(FrameKind kind, std::string_view bytes) {
  // Frames this small are written whole or not at all, and a pipe that is full leads to nobody.
  if (kubectl_) std::ignore = write_all(kubectl_->input.get(), encode_frames(kind, bytes));
}

void Remote::finish(Result<> outcome) {
  outcome_ = std::move(outcome);
  kubectl_.reset();
}

void Remote::take_messages(std::string_view bytes) {
  partial_line_ += bytes;
  std::string_view rest = partial_line_;
  while (rest.contains('\n')) {
    const std::string_view line = take_until(rest, '\n');
    if (!error_.empty()) {
      error_.append("\n") += trim(line);
    } else if (line.starts_with(kErrorPrefix) && !line.starts_with("hotprobe: warning: ")) {
      error_ = line.substr(kErrorPrefix.size());
    } else if (line.starts_with("Saved ")) {  // under its name for the pipe
      has_saved_ = true;
    } else {
      messages.emplace_back(line);
    }
  }
  partial_line_ = std::string(rest);
}

Result<> Remote::take_frames() {
  while (!outcome_) {
    HP_TRY(const auto frame, decoder_.next());
    if (!frame) break;
    lease_ = Deadline::after(kLeaseNs);
    const FrameKind kind{frame->kind};
    if (kind == FrameKind::container) container = valid_utf8(frame->bytes);
    if (kind == FrameKind::output) output += frame->bytes;
    if (kind == FrameKind::file) file += frame->bytes;
    if (kind == FrameKind::messages) take_messages(frame->bytes);
    if (kind != FrameKind::exit) continue;
    file_is_whole = has_saved_;
    finish(outcome_of(parse_number<int>(frame->bytes).value_or(1), error_));
  }
  return {};
}

void Remote::receive() {
  if (!kubectl_) return;
  decoder_.feed(read_available(kubectl_->output));
  kubectl_errors_ += read_available(kubectl_->errors);
  if (Result<> taken = take_frames(); !taken) return finish(std::move(taken));
  if (!kubectl_) return;
  if (lease_.passed()) return finish(fail("the node has not answered for {}", format_duration(kLeaseNs)));
  if (kubectl_->output || kubectl_->errors) return;

  if (!container.empty())
    return finish(fail("the connection to the node ended early, or hotprobe's pod did"));
  // The session has refused before it began.
  if (std::string_view errors = kubectl_errors_; errors.starts_with(kErrorPrefix))
    return finish(fail("{}", take_until(errors, '\n').substr(kErrorPrefix.size())));
  finish(Failure(explain_kubectl(kubectl_errors_)));
}

Result<> Remotes::start(std::span<const Pod> pods, const RemoteCommand& command) {
  HP_CHECK(hosts_.provide_for(pods));
  for (const Pod& pod : pods) {
    const Host& host = hosts_.of(pod);
    // Ctrl-C must not cut the connection over which the result is still to come.
    HP_TRY(Subprocess child,
           Subprocess::start(kubectl_.command(host.space, session_words(host, pod, command)),
                             /*own_group=*/true));
    remotes_.emplace_back(pod, std::move(child));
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
    if (!remote.kubectl_) continue;
    waits.push_back({remote.kubectl_->output.get(), POLLIN, 0});
    waits.push_back({remote.kubectl_->errors.get(), POLLIN, 0});
  }
  poll(waits.data(), waits.size(), kPumpMs);
  for (Remote& remote : remotes_) remote.receive();
}

void Remotes::send(FrameKind kind, std::string_view bytes) {
  for (Remote& remote : remotes_) remote.send(kind, bytes);
}

bool Remotes::finished() const {
  return std::ranges::all_of(remotes_, [](const Remote& remote) { return remote.outcome().has_value(); });
}

}  // namespace hotprobe::kube
