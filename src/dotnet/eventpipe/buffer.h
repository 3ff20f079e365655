// A session's buffer lives in the target, and counts against its container's memory limit.
#pragma once

#include "dotnet/eventpipe/claim.h"

namespace hotprobe::dotnet::eventpipe {

struct BufferNeed {
  uint32_t wanted_mb = 256;
  uint32_t least_mb = 4;  // with less, refuse
  bool force = false;     // take what is wanted, whatever is left
};

// What is wanted, or less. The buffers of all hotprobe commands together get half of the headroom, after 8
// MiB for a session's threads and its rundown; a quarter if hotprobe itself takes from it. Once that is used,
// an eighth more goes to sessions that take their least. Fails with ENOMEM, the figures and --force as the
// fix.
Result<uint32_t> choose_buffer_mb(const ipc::Endpoint& endpoint, BufferNeed need);

// Enters a chosen buffer in `claim`. Returns its size, which is smaller if others have claimed memory since.
uint32_t claim_buffer_mb(Claim& claim, const ipc::MemoryRoom& room, uint32_t buffer_mb, bool force);

}  // namespace hotprobe::dotnet::eventpipe
