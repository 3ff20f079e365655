// One command of hotprobe that runs on a node, for one pod.
#pragma once

#include <list>
#include <optional>

#include "kube/frames.h"
#include "kube/hosts.h"
#include "kube/subprocess.h"

namespace hotprobe::kube {

struct RemoteCommand {
  Words words;          // the command and its flags; the node adds the target
  std::string process;  // which one, in a container with several
  std::string file;     // the extension of a file that it is to write with -o, and send back
  std::string window;   // COLUMNSxROWS gives it a terminal
  bool colour = true;
};

class Remote {
 public:
  Remote(Pod target, Subprocess kubectl) : pod(std::move(target)), kubectl_(std::move(kubectl)) {}

  void send(FrameKind kind, std::string_view bytes = {});
  // None while it runs.
  const std::optional<Result<>>& outcome() const { return outcome_; }
  bool succeeded() const { return outcome_ && *outcome_; }

  // What has arrived. The reader removes what it has used.
  const Pod pod;
  std::string container;
  std::string output;
  std::string file;
  bool file_is_whole = false;
  Words messages;  // its lines of stderr, but for the error that becomes the outcome

 private:
  friend class Remotes;
  void receive();
  Result<> take_frames();
  void take_messages(std::string_view bytes);
  void finish(Result<> outcome);

  std::optional<Subprocess> kubectl_;
  framing::Decoder decoder_ = frame_decoder();
  std::string kubectl_errors_;
  std::string partial_line_;
  std::string error_;
  bool has_saved_ = false;
  Deadline lease_ = Deadline::after(2 * kLeaseNs);
  std::optional<Result<>> outcome_;
};

// The same command for each of several pods.
class Remotes {
 public:
  Remotes(const Kubectl& kubectl, const HostOptions& options) : kubectl_(kubectl), hosts_(kubectl, options) {}

  Result<> start(std::span<const Pod> pods, const RemoteCommand& command);
  // Waits briefly for anything to arrive, and keeps the connections alive.
  void pump();
  void send(FrameKind kind, std::string_view bytes = {});
  bool finished() const;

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
