#include "base/tcp.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#ifndef HOTPROBE_PORTABLE
#include <nss.h>
#endif

#include <future>
#include <thread>

#include "base/text.h"

namespace hotprobe {
namespace {

using Addresses = std::shared_ptr<addrinfo>;

Result<Addresses> look_up(const HostPort& address, int flags) {
#ifndef HOTPROBE_PORTABLE
  // A static binary cannot safely load the other modules that nsswitch.conf may name.
  [[maybe_unused]] static const int configured = __nss_configure_lookup("hosts", "files dns");
#endif
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (status != 0) return fail("cannot find the host {}: {}", address.host, gai_strerror(status));
  return Addresses(found, freeaddrinfo);
}

// The resolver knows no deadline, so it gets a thread that can be left behind.
Result<Addresses> look_up_patiently(const HostPort& address, const WaitLimit& wait_limit) {
  if (auto numeric = look_up(address, AI_NUMERICHOST)) return numeric;
  std::packaged_task<Result<Addresses>()> task([address] { return look_up(address, 0); });
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  while (answer.wait_for(std::chrono::nanoseconds(WaitLimit::kCancelCheckNs)) != std::future_status::ready) {
    if (const Result<> waiting = wait_limit.check(); !waiting)
      return wrap(waiting.error(), "cannot find the host " + address.host);
  }
  return answer.get();
}

// Returns an errno.
int try_connect(const Fd& socket, const addrinfo& address, const WaitLimit& wait_limit) {
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  if (const Result<> ready = wait_limit.wait(socket.get(), POLLOUT); !ready)
    return ready.error().error_number;
  int error_number = 0;
  socklen_t size = sizeof(error_number);
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error_number, &size);
  return error_number;
}

HostPort numeric_address(const sockaddr* address, socklen_t size) {
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getnameinfo(address, size, host, sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host, parse_number<uint16_t>(port).value_or(0)};
}

}  // namespace

std::string HostPort::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool HostPort::is_loopback() const {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == 127;
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return to_lower(host) == "localhost";
}

Result<Fd> connect_to(const HostPort& address, const WaitLimit& wait_limit) {
  HP_TRY(const Addresses addresses, look_up_patiently(address, wait_limit));
  int error_number = 0;
  for (const addrinfo* each = addresses.get(); each != nullptr; each = each->ai_next) {
    // An address that never answers must leave time for the next.
    const int64_t share_ns = wait_limit.deadline.remaining_ns() / (each->ai_next != nullptr ? 2 : 1);
    Fd socket = open_stream_socket(each->ai_family);
    error_number =
        socket ? try_connect(socket, *each, {Deadline::after(share_ns), wait_limit.cancelled}) : errno;
    if (error_number == 0) return socket;
  }
  return fail_with_code(error_number, "cannot connect to " + address.text());
}

Result<HostPort> resolve_listen_address(const HostPort& listen) {
  if (listen.host.empty()) return HostPort{open_stream_socket(AF_INET6) ? "::" : "0.0.0.0", listen.port};
  if (to_lower(listen.host) == "localhost") return HostPort{"127.0.0.1", listen.port};
  HP_TRY(const Addresses addresses, look_up(listen, 0));
  return numeric_address(addresses->ai_addr, addresses->ai_addrlen);
}

Result<Fd> listen_on(const HostPort& address) {
  HP_TRY(const HostPort numeric, resolve_listen_address(address));
  HP_TRY(const Addresses found, look_up(numeric, AI_NUMERICHOST));
  Fd socket = open_stream_socket(found->ai_family);
  if (!socket) return fail_errno("cannot listen on {}", address.text());
  set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (found->ai_family == AF_INET6) set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0)
    return fail_errno("cannot listen on {}", address.text());
  return socket;
}

HostPort local_address(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return numeric_address(reinterpret_cast<sockaddr*>(&address), size);
}

}  // namespace hotprobe
