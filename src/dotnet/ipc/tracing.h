// The EventPipe commands of the diagnostics protocol.
#pragma once

#include <string>
#include <vector>

#include "dotnet/ipc/message.h"

namespace hotprobe::dotnet::ipc {

struct Provider {
  std::string name;
  uint64_t keywords = 0;
  uint32_t level = 4;
  std::string arguments;  // "key=value;key=value"
};

constexpr uint64_t kDefaultRundown = 0x80020139;
constexpr uint64_t kRundownOfCode = 0x10;

struct TracingRequest {
  uint32_t buffer_mb = 0;  // the most that the target may allocate for events
  bool rundown = false;    // list all code and modules when the session stops
  // Others take .NET 9. Before that, a session gets the default if they ask for code, and else no rundown.
  uint64_t rundown_keywords = kDefaultRundown;
  std::vector<Provider> providers;
  bool forces_buffer = false;  // it is not cut to what other sessions leave of the target's memory
  bool stacks = true;          // to do without takes .NET 8, and a session without a rundown
  bool blocks = false;  // a thread waits for room in the buffer, and no event is dropped; takes .NET 11
};

// Returns the session's id. From then on the socket carries its nettrace stream. ENOSYS if the runtime is too
// old for the rundown keywords.
Result<uint64_t> start_tracing(int socket, const TracingRequest& request, Deadline deadline);

// To be sent on a new connection. The reply comes only after the session's stream has been read to its end.
std::string stop_tracing_request(uint64_t session);

}  // namespace hotprobe::dotnet::ipc
