// One request that hotprobe serves on a node, for one pod.
#pragma once

#include <deque>
#include <list>

#include "base/messages.h"
#include "kube/frames.h"
#include "kube/hosts.h"
#include "kube/subprocess.h"

namespace hotprobe::kube {

class Remote {
 public:
  Remote(Pod target, Subprocess kubectl);

  void send(FrameKind kind, std::string_view bytes = {});
  // None while it runs.
  const std::optional<Result<>>& outcome() const { return outcome_; }
  // Hangs up.
  void finish(Result<> outcome);
  // Empty if there is none.
  std::string take_answer();

  // What has arrived. The reader removes what it has used.
  const Pod pod;
  std::string container;
  std::deque<std::string> answers;
  std::vector<std::pair<MessageKind, std::string>> messages;

 private:
  friend class Remotes;
  void receive();
  void take(framing::Frame frame);

  std::optional<framing::Channel> channel_;  // until its end
  Subprocess kubectl_;
  std::string kubectl_errors_;
  Deadline lease_ = Deadline::after(2 * kLeaseNs);
  std::optional<Result<>> outcome_;
};

// The same request for each of several pods.
class Remotes {
 public:
  Remotes(const Kubectl& kubectl, const HostOptions& options) : kubectl_(kubectl), hosts_(kubectl, options) {}

  // It fills in the candidates.
  Result<> start(std::span<const Pod> pods, Request request);
  // Waits briefly for anything to arrive, and keeps the connections alive.
  void pump();
  void send(FrameKind kind);
  bool finished() const;
  // Each with the name of its pod.
  std::vector<Error> errors() const;

  auto begin() { return remotes_.begin(); }
  auto end() { return remotes_.end(); }
  size_t size() const { return remotes_.size(); }

 private:
  const Kubectl& kubectl_;
  Hosts hosts_;
  std::list<Remote> remotes_;
  Deadline next_heartbeat_ = Deadline::after(0);
};

}  // namespace hotprobe::kube
