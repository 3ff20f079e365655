#include "base/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace hotprobe {
namespace {

#ifdef HOTPROBE_PORTABLE
// macOS has neither SOCK_CLOEXEC nor accept4.
int with_flags(int descriptor) {
  if (descriptor < 0) return descriptor;
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  return descriptor;
}

int make_one(int family) {
  return with_flags(socket(family, SOCK_STREAM, 0));
}

int accept_one(int listener) {
  return with_flags(accept(listener, nullptr, nullptr));
}
#else
int make_one(int family) {
  return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int accept_one(int listener) {
  return accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
}
#endif

Fd tuned(int descriptor) {
  Fd socket(descriptor);
  if (!socket) return socket;
  // A Unix socket refuses or ignores both, which does no harm.
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  return socket;
}

}  // namespace

Result<> WaitLimit::check() const {
  if (cancelled && cancelled()) return fail_with_code(ECANCELED, "no answer");
  if (deadline.passed()) return fail_with_code(ETIMEDOUT, "no answer");
  return {};
}

Result<> WaitLimit::wait(int fd, short events) const {
  for (;;) {
    HP_CHECK(check());
    const int64_t step_ns = std::min(deadline.remaining_ns(), cancelled ? kCancelCheckNs : 60 * kSecond);
    pollfd entry{fd, events, 0};
    if (poll(&entry, 1, static_cast<int>(step_ns / kMillisecond + 1)) > 0) return {};
  }
}

Fd open_stream_socket(int family) {
  return tuned(make_one(family));
}

Fd accept_from(int listener) {
  Fd connection = tuned(accept_one(listener));
  // Out of descriptors or memory: the listener stays readable, and its caller would spin.
  if (!connection && errno != EAGAIN && errno != ECONNABORTED) sleep_ns(10 * kMillisecond);
  return connection;
}

void set_socket_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

}  // namespace hotprobe
