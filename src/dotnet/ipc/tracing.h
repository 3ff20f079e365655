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

struct TracingRequest {
  uint32_t buffer_mb = 0;  // the most that the target may allocate for events
  bool rundown = false;    // list all code and modules when the session stops
  std::vector<Provider> providers;
};

// Returns the session's id. From then on the socket carries its nettrace stream.
Result<uint64_t> start_tracing(int socket, const TracingRequest& request, Deadline deadline);

// To be sent on a new connection. The reply comes only after the session's stream has been read to its end.
std::string stop_tracing_request(uint64_t session);

}  // namespace hotprobe::dotnet::ipc
