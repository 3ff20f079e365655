#include "dotnet/ipc/port.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

namespace hotprobe::dotnet::ipc {
namespace {

constexpr int kBacklog = 64;

Result<sockaddr_un> address_of(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    return fail_usage("the path of a socket is limited to {} bytes, and {} has {}",
                      sizeof address.sun_path - 1, path, path.size());
  }
  path.copy(address.sun_path, path.size());
  return address;
}

Result<Fd> new_socket() {
  Fd made(socket(AF_UNIX, SOCK_STREAM, 0));
  if (!made) return fail_errno("cannot make a socket");
  fcntl(made.get(), F_SETFD, FD_CLOEXEC);
  fcntl(made.get(), F_SETFL, O_NONBLOCK);
  return made;
}

ino_t inode_at(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

Result<> remove_stale_socket(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return fail("cannot listen on {}: it exists, and is not a socket", path);
  const Result<Fd> connection = connect_to_port(path, Deadline::after(0));
  if (connection || connection.error().error_number != ECONNREFUSED) {
    return fail_with_fix(fmt::format("cannot listen on {}: another program does", path),
                         fmt::format("if that is the runtime or a router, write {},connect", path));
  }
  unlink(path.c_str());
  return {};
}

}  // namespace

Result<PortAddress> parse_port_address(std::string_view text) {
  const size_t comma = text.rfind(',');
  const std::string mode = comma == text.npos ? "listen" : to_lower(trim(text.substr(comma + 1)));
  const std::string_view path = trim(text.substr(0, comma));
  if (path.empty() || (mode != "listen" && mode != "connect")) {
    return fail_usage("'{}' is not a diagnostic port; write PATH to listen on it, or PATH,connect{}", text,
                      mode.ends_with("suspend") ? " (suspend and nosuspend are for the app's side)" : "");
  }
  return PortAddress{std::string(path), mode == "connect"};
}

Result<Fd> connect_to_port(const std::string& path, Deadline deadline) {
  HP_TRY(const sockaddr_un address, address_of(path));
  HP_TRY(Fd connection, new_socket());
  while (::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EAGAIN && errno != EINTR) return fail_errno("cannot connect to {}", path);
    if (deadline.passed()) return fail_with_code(ETIMEDOUT, "cannot connect to " + path);
    sleep_ns(10 * kMillisecond);  // its queue is full
  }
  return connection;
}

Result<std::unique_ptr<ListeningPort>> ListeningPort::open(const std::string& path) {
  HP_TRY(const sockaddr_un address, address_of(path));
  HP_CHECK(remove_stale_socket(path));
  HP_TRY(Fd listener, new_socket());
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), kBacklog) != 0) {
    return fail_errno("cannot listen on {}", path);
  }
  return std::make_unique<ListeningPort>(path, std::move(listener));
}

ListeningPort::ListeningPort(const std::string& path, Fd listener)
    : ReverseEndpoint("the runtime at " + path, std::move(listener)), path_(path), inode_(inode_at(path)) {}

ListeningPort::~ListeningPort() {
  if (inode_at(path_) == inode_) unlink(path_.c_str());
}

}  // namespace hotprobe::dotnet::ipc
