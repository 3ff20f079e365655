#pragma once

#include <string>

#include "base/socket.h"

namespace hotprobe {

struct HostPort {
  std::string host;  // an IPv6 address has no brackets; empty for ":8080"
  uint16_t port = 0;

  std::string text() const;
  bool is_loopback() const;  // by its spelling: nothing is looked up
  bool operator==(const HostPort&) const = default;
};

// Tries each address of the host.
Result<Fd> connect_to(const HostPort& address, const WaitLimit& wait_limit);

// The numeric address that listen_on would take. No host is every interface.
Result<HostPort> resolve_listen_address(const HostPort& listen);
Result<Fd> listen_on(const HostPort& address);
HostPort local_address(int socket);

}  // namespace hotprobe
