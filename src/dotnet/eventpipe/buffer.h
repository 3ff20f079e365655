// A session's buffer lives in the target, and counts against its container's memory limit.
#pragma once

#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::eventpipe {

struct BufferNeed {
  uint32_t wanted_mb = 256;
  uint32_t least_mb = 4;  // with less, refuse
  bool force = false;     // take what is wanted, whatever is left
};

// What is wanted, or less: at most half of the headroom, after 8 MiB for the session's threads and its
// rundown. Fails with ENOMEM, the figures and --force as the fix if that is below the least.
Result<uint32_t> choose_buffer_mb(const ipc::Endpoint& endpoint, BufferNeed need);

}  // namespace hotprobe::dotnet::eventpipe
