// TCP sockets, all of them non-blocking.
#pragma once

#include <functional>

#include "base/fd.h"
#include "net/http.h"

namespace hotprobe::net {

// What ends a wait: ETIMEDOUT at the deadline, or ECANCELED.
struct Patience {
  Deadline deadline;
  std::function<bool()> cancelled;

  // `events` are those of poll().
  Result<> wait(int fd, short events) const;
};

// Tries each address of the host.
Result<Fd> connect_to(const HostPort& address, const Patience& patience);

Result<Fd> listen_on(const HostPort& address);
// Empty, with errno set, if nobody waits.
Fd accept_from(int listener);
HostPort local_address(int socket);

}  // namespace hotprobe::net
