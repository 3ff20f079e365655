#include "gate.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "zend.h"

namespace hotprobe::extension {

void wait_at_gate() {
  const std::string_view name = view(getenv(wire::kGateVariable));
  sockaddr_un address{};
  if (name.empty() || name.size() >= sizeof address.sun_path) return;
  address.sun_family = AF_UNIX;
  memcpy(address.sun_path + 1, name.data(), name.size());
  const int gate = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (gate < 0) return;
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  if (connect(gate, reinterpret_cast<const sockaddr*>(&address), size) == 0) {
    pollfd closed{gate, POLLIN, 0};
    poll(&closed, 1, wire::kGateWaitMs);
  }
  close(gate);
}

}  // namespace hotprobe::extension
