// The node's end of an on-demand command. It finds the pod's process and serves the request in a child, which
// it stops when the client goes away.
#pragma once

#include <functional>
#include <mutex>

#include "kube/frames.h"
#include "runtime/driver.h"

namespace hotprobe::kube::node {

// The client, as that child sees it. Sending waits while the client is behind.
class Client {
 public:
  explicit Client(Fd socket) : channel_(open_channel(std::move(socket))) {}

  Result<> answer(std::string_view bytes) { return send(FrameKind::answer, bytes); }
  Result<> send(FrameKind kind, std::string_view bytes);
  bool wants_cut();

 private:
  std::mutex mutex_;  // messages come from other threads too
  framing::Channel channel_;
};

using Serve = std::function<Result<>(pid_t pid, const Request& request, Client& client)>;

Result<> run_session(runtime::Drivers drivers, int protocol, const Serve& serve);

}  // namespace hotprobe::kube::node
