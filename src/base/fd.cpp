#include "base/fd.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

namespace hotprobe {
namespace {

bool wait_for(int fd, short events, Deadline deadline) {
  for (;;) {
    pollfd entry{fd, events, 0};
    const int64_t timeout_ms = (deadline.remaining_ns() + kMillisecond - 1) / kMillisecond;
    if (poll(&entry, 1, static_cast<int>(std::min<int64_t>(timeout_ms, 60'000))) > 0) return true;
    if (deadline.passed()) return false;
  }
}

bool worth_retrying() {
  return errno == EINTR || errno == EAGAIN;
}

}  // namespace

void Fd::reset(int fd) {
  const int saved_errno = errno;
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
  errno = saved_errno;
}

bool wait_readable(int fd, Deadline deadline) {
  return wait_for(fd, POLLIN, deadline);
}
bool wait_writable(int fd, Deadline deadline) {
  return wait_for(fd, POLLOUT, deadline);
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return fail_errno("cannot write");
    if (written > 0) bytes.remove_prefix(written);
  }
  return {};
}

Result<> send_all(int socket, std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!wait_writable(socket, deadline)) return fail_with_code(ETIMEDOUT, "cannot send");
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && !worth_retrying()) return fail_errno("cannot send");
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return {};
}

Result<std::string> receive_exactly(int socket, size_t size, Deadline deadline) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    if (!wait_readable(socket, deadline)) return fail_with_code(ETIMEDOUT, "no answer");
    const ssize_t received = recv(socket, bytes.data() + filled, size - filled, MSG_DONTWAIT);
    if (received == 0) return fail_with_code(ECONNRESET, "no answer");
    if (received < 0 && !worth_retrying()) return fail_errno("cannot receive");
    if (received > 0) filled += received;
  }
  return bytes;
}

}  // namespace hotprobe
