#include "gate.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "zend.h"

namespace hotprobe::extension {
namespace {

// Kept, because FPM clears the environment of its workers.
sockaddr_un gate_address;
socklen_t gate_address_size = 0;

void visit_gate(int most_ms) {
  if (gate_address_size == 0) return;
  const int gate = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (gate < 0) return;
  if (connect(gate, reinterpret_cast<const sockaddr*>(&gate_address), gate_address_size) == 0) {
    pollfd closed{gate, POLLIN, 0};
    poll(&closed, 1, most_ms);
  }
  close(gate);
}

}  // namespace

void wait_at_gate() {
  const std::string_view name = view(getenv(wire::kGateVariable));
  if (name.empty() || name.size() >= sizeof gate_address.sun_path) return;
  gate_address.sun_family = AF_UNIX;
  memcpy(gate_address.sun_path + 1, name.data(), name.size());
  gate_address_size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  visit_gate(wire::kGateWaitMs);
}

void wait_at_gate_after_fork() {
  visit_gate(wire::kForkWaitMs);
}

}  // namespace hotprobe::extension
