#include "cli/pods/pod_capture.h"

#include "base/stop_signals.h"

namespace hotprobe::cli {

PodCapture::PodCapture(const PodRequest& request)
    : request_(request), remotes_(request.kubectl, request.hosts), merger_(request.is_merged()) {}

Result<> PodCapture::start(const kube::Words& sampling_flags) {
  HP_TRY(const std::vector<kube::Pod> pods, request_.select());
  kube::RemoteCommand command{.words = {"kube-sample"}, .process = request_.process};
  command.words.insert(command.words.end(), sampling_flags.begin(), sampling_flags.end());
  HP_CHECK(remotes_.start(pods, command));
  for (kube::Remote& remote : remotes_) {
    while (remote.output.empty() && !remote.outcome()) {
      if (stop_requested()) return fail("interrupted before the sampling had begun");
      pump();
    }
    if (!remote.output.empty()) {
      replicas_.push_back({remote, profile::FileReader([this, &remote](size_t size) -> Result<std::string> {
                             return read(remote, size);
                           })});
    } else {
      merger_.add_loss(remote.pod, "it could not be sampled");
    }
  }
  if (!replicas_.empty()) return {};
  HP_CHECK(verdict());
  return fail("the node sent no recording");
}

void PodCapture::pump() {
  remotes_.pump();
  if (quiet_) return;
  for (kube::Remote& remote : remotes_) print_messages(request_, remote);
}

std::string PodCapture::read(kube::Remote& remote, size_t size) {
  while (remote.output.size() < size && !remote.outcome()) pump();
  std::string bytes = remote.output.substr(0, size);
  remote.output.erase(0, size);
  return bytes;
}

void PodCapture::take_chunk(Replica& replica) {
  if (replica.ended) return;
  Result<std::optional<profile::Recording>> read = replica.reader.next();
  std::optional<profile::Recording> chunk = read ? std::move(*read) : std::nullopt;
  // The reader marks a cut with a chunk that holds nothing.
  if (chunk && !chunk->processes.empty()) {
    engine_ = chunk->engine;
    for (const profile::Sample& sample : chunk->samples) samples_ += sample.count;
    return merger_.add(replica.remote.pod, replica.remote.container, std::move(*chunk));
  }
  replica.ended = true;
  if (!read) intact_ = wrap(read.error(), "pod " + replica.remote.pod.name);
  if (!read || chunk)
    merger_.add_loss(replica.remote.pod, "the end of the recording did not arrive from the node");
}

bool PodCapture::run_until(Deadline deadline, const std::function<bool()>& cancelled) {
  while (!remotes_.finished() && !deadline.passed() && !cancelled()) pump();
  return !remotes_.finished();
}

profile::Recording PodCapture::cut() {
  remotes_.send(kube::FrameKind::input, "c");
  for (Replica& replica : replicas_) take_chunk(replica);
  return merger_.take();
}

profile::Recording PodCapture::stop() {
  remotes_.send(kube::FrameKind::stop);
  for (Replica& replica : replicas_) {
    while (!replica.ended) take_chunk(replica);
  }
  while (!remotes_.finished()) pump();
  return merger_.take();
}

std::string PodCapture::describe() {
  if (!request_.is_merged())
    return fmt::format("{}, container {}", request_.selection.describe(), replicas_.front().remote.container);
  const std::string count = replicas_.size() == remotes_.size()
                                ? std::to_string(replicas_.size())
                                : fmt::format("{} of {}", replicas_.size(), remotes_.size());
  return fmt::format("{} ({} pod{})", request_.selection.describe(), count, remotes_.size() == 1 ? "" : "s");
}

Result<> PodCapture::verdict() {
  PodFailures failures(request_);
  for (kube::Remote& remote : remotes_) {
    print_messages(request_, remote);
    failures.add(remote);
  }
  HP_CHECK(failures.verdict());
  return intact_;
}

}  // namespace hotprobe::cli
