#include "device/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace hotprobe::device {
namespace {

using Candidates = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

void set_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// macOS has neither SOCK_CLOEXEC nor accept4.
Fd prepared(int descriptor) {
  Fd socket(descriptor);
  if (!socket) return socket;
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  // A Unix socket refuses or ignores both, which does no harm.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  return socket;
}

Result<Candidates> resolve(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  // adb forwards over IPv4, whatever the resolver would prefer.
  const char* name = host == "localhost" ? "127.0.0.1" : host.c_str();
  if (const int status = getaddrinfo(name, std::to_string(port).c_str(), &hints, &found); status != 0)
    return fail("cannot find the host '{}': {}", host, gai_strerror(status));
  return Candidates(found, freeaddrinfo);
}

Result<TcpListener> listen_on(const std::string& host, const TcpAddress& address) {
  HP_TRY(const Candidates found, resolve(host, address.port));
  TcpListener listener{prepared(socket(found->ai_family, SOCK_STREAM, 0)), address};
  const int descriptor = listener.socket.get();
  if (descriptor < 0) return fail_errno("cannot listen on {}", address.text());
  set_option(listener.socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.host == "*") set_option(listener.socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(descriptor, found->ai_addr, found->ai_addrlen) != 0 || listen(descriptor, SOMAXCONN) != 0)
    return fail_errno("cannot listen on {}", address.text());

  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&bound), &size);
  if (bound.ss_family == AF_INET) {
    const auto& own = reinterpret_cast<const sockaddr_in&>(bound);
    listener.address.port = ntohs(own.sin_port);
    listener.loopback = ntohl(own.sin_addr.s_addr) >> 24 == 127;
  } else {
    const auto& own = reinterpret_cast<const sockaddr_in6&>(bound);
    listener.address.port = ntohs(own.sin6_port);
    listener.loopback = IN6_IS_ADDR_LOOPBACK(&own.sin6_addr);
  }
  return listener;
}

// Returns the errno, or 0.
int connect_by(const Fd& socket, const addrinfo& candidate, Deadline deadline) {
  if (!socket) return errno;
  if (connect(socket.get(), candidate.ai_addr, candidate.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS && errno != EINTR) return errno;
  if (!wait_writable(socket.get(), deadline)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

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

Result<> remove_stale_socket(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return fail("cannot listen on {}: it exists and is not a socket", path);
  if (const auto other = connect_unix(path); other || other.error().error_number != ECONNREFUSED)
    return fail("cannot listen on {}: another program listens there", path);
  unlink(path.c_str());
  return {};
}

}  // namespace

Result<TcpListener> listen_tcp(const TcpAddress& address) {
  auto listener = listen_on(address.host == "*" ? "::" : address.host, address);
  if (!listener && address.host == "*") listener = listen_on("0.0.0.0", address);
  if (listener) return listener;
  if (listener.error().error_number == EADDRINUSE)
    listener.error().fix = "stop the program that has the port, or name another; port 0 takes a free one";
  if (listener.error().error_number == EADDRNOTAVAIL)
    listener.error().fix = "name an address of this machine, such as 127.0.0.1";
  return listener;
}

Result<Fd> connect_tcp(const TcpAddress& address, Deadline deadline) {
  HP_TRY(const Candidates found, resolve(address.host, address.port));
  int error = 0;
  for (const addrinfo* candidate = found.get(); candidate != nullptr; candidate = candidate->ai_next) {
    Fd connection = prepared(socket(candidate->ai_family, SOCK_STREAM, 0));
    error = connect_by(connection, *candidate, deadline);
    if (error == 0) return connection;
  }
  return fail_with_code(error, "cannot connect to " + address.text());
}

Result<Fd> connect_unix(const std::string& path) {
  HP_TRY(const sockaddr_un address, unix_address(path));
  Fd connection = prepared(socket(AF_UNIX, SOCK_STREAM, 0));
  if (!connection ||
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_errno("cannot connect to {}", path);
  return connection;
}

Result<> check_socket_path(const std::string& path) {
  HP_CHECK(unix_address(path));
  return {};
}

Result<UnixListener> UnixListener::create(const std::string& path) {
  HP_TRY(const sockaddr_un address, unix_address(path));
  HP_CHECK(remove_stale_socket(path));
  Fd descriptor = prepared(::socket(AF_UNIX, SOCK_STREAM, 0));
  struct stat status{};
  if (!descriptor ||
      bind(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      lstat(path.c_str(), &status) != 0) {
    return fail_errno("cannot listen on {}", path);
  }
  UnixListener listener(std::move(descriptor), path, status.st_ino);
  // Nobody can connect before listen(), so the mode is in time.
  if (chmod(path.c_str(), 0600) != 0 || listen(listener.socket(), SOMAXCONN) != 0)
    return fail_errno("cannot listen on {}", path);
  return listener;
}

UnixListener::~UnixListener() {
  struct stat status{};
  if (socket_ && lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) unlink(path_.c_str());
}

Fd accept_from(int listener) {
  Fd connection = prepared(accept(listener, nullptr, nullptr));
  // The listener stays readable, and its caller would spin.
  if (!connection && (errno == EMFILE || errno == ENFILE)) sleep_ns(kTickNs);
  return connection;
}

bool has_closed(int socket) {
  char byte = 0;
  const ssize_t size = recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
  return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

bool receive_some(int socket, std::string& bytes, size_t most) {
  const size_t before = bytes.size();
  bytes.resize(before + most);
  const ssize_t size = recv(socket, bytes.data() + before, most, MSG_DONTWAIT);
  bytes.resize(before + std::max<ssize_t>(size, 0));
  return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace hotprobe::device
