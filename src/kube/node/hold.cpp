#include "kube/node/hold.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <vector>

namespace hotprobe::kube::node {
namespace {

// Abstract, so only the pod's own network namespace has it. Nothing is ever sent over it.
constexpr sockaddr_un kAddress{AF_UNIX, "\0hotprobe-hold"};
constexpr int kHoldPollMs = 1000;

const sockaddr* address() {
  return reinterpret_cast<const sockaddr*>(&kAddress);
}

Fd new_socket() {
  return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

Result<> hold(size_t sessions, int64_t longest_idle_ns) {
  const Fd listener = new_socket();
  if (bind(listener.get(), address(), sizeof(kAddress)) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    return fail_errno("cannot wait for sessions");
  std::vector<Fd> present;
  size_t ended = 0;
  for (Deadline idle = Deadline::after(longest_idle_ns);
       !present.empty() || (ended < sessions && !idle.passed());) {
    std::vector<pollfd> waits{{listener.get(), POLLIN, 0}};
    waits.reserve(1 + present.size());
    for (const Fd& session : present) waits.push_back({session.get(), POLLIN, 0});
    poll(waits.data(), waits.size(), kHoldPollMs);
    if (Fd session(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)); session)
      present.push_back(std::move(session));
    if (!present.empty()) idle = Deadline::after(longest_idle_ns);
    ended += std::erase_if(present, [](const Fd& fd) {
      pollfd closed{fd.get(), POLLIN, 0};
      return poll(&closed, 1, 0) > 0;
    });
  }
  return {};
}

Fd join_hold() {
  Fd session = new_socket();
  return connect(session.get(), address(), sizeof(kAddress)) == 0 ? std::move(session) : Fd();
}

}  // namespace hotprobe::kube::node
