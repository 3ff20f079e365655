#include "base/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "base/socket.h"

namespace hotprobe {
namespace {

Result<sockaddr_un> unix_address(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    return fail_usage("a socket's path must have 1 to {} bytes, and '{}' has {}", sizeof address.sun_path - 1,
                      path, path.size());
  }
  std::ranges::copy(path, address.sun_path);
  return address;
}

}  // namespace

Result<> remove_stale_socket(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return fail("cannot listen on {}: it exists and is not a socket", path);
  if (const auto other = connect_unix(path); other || other.error().error_number != ECONNREFUSED) {
    return Failure(Error{.message = fmt::format("cannot listen on {}: another program listens there", path),
                         .error_number = EADDRINUSE});
  }
  unlink(path.c_str());
  return {};
}

Result<Fd> connect_unix(const std::string& path, Deadline deadline) {
  HP_TRY(const sockaddr_un address, unix_address(path));
  Fd connection = open_stream_socket(AF_UNIX);
  if (!connection) return fail_errno("cannot connect to {}", path);
  while (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EAGAIN && errno != EINTR) return fail_errno("cannot connect to {}", path);
    if (deadline.passed()) return fail_with_code(ETIMEDOUT, "cannot connect to " + path);
    sleep_ns(10 * kMillisecond);
  }
  return connection;
}

Result<> check_socket_path(const std::string& path) {
  HP_CHECK(unix_address(path));
  return {};
}

Result<UnixListener> UnixListener::create(const std::string& path, Access access) {
  HP_TRY(const sockaddr_un address, unix_address(path));
  HP_CHECK(remove_stale_socket(path));
  Fd descriptor = open_stream_socket(AF_UNIX);
  struct stat status{};
  if (!descriptor ||
      bind(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      lstat(path.c_str(), &status) != 0) {
    return fail_errno("cannot listen on {}", path);
  }
  UnixListener listener(std::move(descriptor), path, status.st_ino);
  // Nobody can connect before listen(), so the mode is in time.
  if ((access == Access::kOwner && chmod(path.c_str(), 0600) != 0) ||
      listen(listener.socket(), SOMAXCONN) != 0)
    return fail_errno("cannot listen on {}", path);
  return listener;
}

UnixListener::~UnixListener() {
  struct stat status{};
  if (socket_ && lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) unlink(path_.c_str());
}

}  // namespace hotprobe
