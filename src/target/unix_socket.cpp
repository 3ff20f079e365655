#include "target/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/child_process.h"
#include "target/identity.h"

namespace hotprobe::target {
namespace {

constexpr int kCannotAssume = 255;

int connect_until(int socket, const sockaddr_un& address, Deadline deadline) {
  while (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EAGAIN && errno != EINTR) return errno;
    if (deadline.passed()) return ETIMEDOUT;  // its queue stays full
    sleep_ns(10 * kMillisecond);
  }
  return 0;
}

// The socket is shared with the parent, which goes on with it once it is connected. Returns an errno.
int run_attacher(const Identity& identity, int socket, int folder, int located, const sockaddr_un& inside,
                 const sockaddr_un& outside, Deadline deadline) {
  const Identity::Outcome outcome = identity.assume();
  if (outcome == Identity::Outcome::failed) return kCannotAssume;
  const bool entered = outcome == Identity::Outcome::entered;
  if (entered && fchdir(folder) != 0) return errno;
  std::array kept{socket, entered ? socket : located};
  std::ranges::sort(kept);
  close_all_but(kept);
  return connect_until(socket, entered ? inside : outside, deadline);
}

int wait_for_attacher(ChildProcess attacher, const Fd& exit_pipe, Deadline deadline) {
  // The pipe closes when the child drops its descriptors, just before it connects.
  wait_readable(exit_pipe.get(), deadline);
  const std::optional<int> status = attacher.exit_status(deadline.remaining_ns());
  if (!status) return ETIMEDOUT;
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : kCannotAssume;
}

}  // namespace

sockaddr_un socket_address(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kMaxSocketPath);
  return address;
}

bool peer_is(const Fd& socket, const Process& process) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == process.pid() &&
         process.alive();
}

Result<Fd> connect_as(const Process& process, const Fd& folder, const std::string& name, Deadline deadline) {
  const Fd located(openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!located || fstat(located.get(), &status) != 0) return fail_errno("{}", name);
  if (!S_ISSOCK(status.st_mode)) {
    return Failure(Error{.message = name + " is not a socket", .error_number = ENOTSOCK});
  }
  HP_TRY(const Identity identity, Identity::of(process, Identity::Pids::stay));
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  std::array<int, 2> ends{};
  if (!socket || pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a socket");
  const Fd exit_pipe(ends[0]);
  Fd childs_end(ends[1]);
  // Both are short, however long the folder's own path is.
  const sockaddr_un inside = socket_address(name);
  const sockaddr_un outside = socket_address(path_of(located));

  // It has the target's user, so without CAP_KILL it cannot be ended, and a long wait would be in vain.
  auto attacher = ChildProcess::fork("the attacher", {.wait_ns = 100 * kMillisecond}, [&] {
    return run_attacher(identity, socket.get(), folder.get(), located.get(), inside, outside, deadline);
  });
  childs_end.reset();
  int error = attacher ? wait_for_attacher(std::move(*attacher), exit_pipe, deadline) : kCannotAssume;
  // With our own rights, through /proc/PID/root.
  if (error == kCannotAssume || error == EACCES) error = connect_until(socket.get(), outside, deadline);
  if (error != 0) return fail_with_code(error, "cannot connect to " + name);
  if (!peer_is(socket, process)) {
    return Failure(Error{.message = name + " is served by another process", .error_number = EPROTO});
  }
  return socket;
}

bool send_with_descriptor(int socket, std::string_view message, int descriptor) {
  iovec data{const_cast<char*>(message.data()), message.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) == static_cast<ssize_t>(message.size());
}

Fd receive_descriptor(int socket) {
  char message = 0;
  iovec data{&message, sizeof message};
  // The kernel closes those that find no room.
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != control.size()) return {};
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  return Fd(descriptor);
}

}  // namespace hotprobe::target
