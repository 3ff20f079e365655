#include "device/sockets.h"

#include <sys/socket.h>

#include <algorithm>

#include "base/tcp.h"

namespace hotprobe::device {
namespace {

HostPort host_port(const TcpAddress& address) {
  // adb forwards over IPv4, whatever the resolver would prefer.
  if (address.host == "localhost") return {"127.0.0.1", address.port};
  return {address.host == "*" ? "" : address.host, address.port};
}

}  // namespace

Result<TcpListener> listen_tcp(const TcpAddress& address) {
  HP_TRY(const HostPort numeric, resolve_listen_address(host_port(address)));
  Result<Fd> socket = listen_on(numeric);
  if (socket) {
    const uint16_t port = local_address(socket->get()).port;
    return TcpListener{std::move(*socket), {address.host, port}, numeric.is_loopback()};
  }
  if (socket.error().error_number == EADDRINUSE)
    socket.error().fix = "stop the program that has the port, or name another; port 0 takes a free one";
  if (socket.error().error_number == EADDRNOTAVAIL)
    socket.error().fix = "name an address of this machine, such as 127.0.0.1";
  return Failure(socket.error());
}

Result<Fd> connect_tcp(const TcpAddress& address, Deadline deadline) {
  if (address.host == "*") return fail_usage("cannot connect to {}: name one host", address.text());
  return connect_to(host_port(address), {deadline});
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
