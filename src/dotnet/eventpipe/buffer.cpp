#include "dotnet/eventpipe/buffer.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr uint64_t kReserveBytes = 8 << 20;

}  // namespace

Result<uint32_t> choose_buffer_mb(const ipc::Endpoint& endpoint, BufferNeed need) {
  const auto room = endpoint.memory();
  if (!room || need.force) return need.wanted_mb;
  const uint64_t affordable_mb = (room->headroom_bytes - std::min(room->headroom_bytes, kReserveBytes)) >> 21;
  const uint64_t least_mb = std::min(need.least_mb, need.wanted_mb);
  if (affordable_mb >= least_mb) return std::min<uint64_t>(affordable_mb, need.wanted_mb);
  return Failure(Error{
      .message = fmt::format("{} has only {} left of its memory limit of {}, and an event buffer of {} MiB "
                             "inside it could get it killed",
                             endpoint.name(), format_bytes(room->headroom_bytes),
                             format_bytes(room->limit_bytes), least_mb),
      .fix = fmt::format("raise the limit by {}, or accept the risk with --force",
                         format_bytes((least_mb << 21) + kReserveBytes - room->headroom_bytes)),
      .error_number = ENOMEM});
}

}  // namespace hotprobe::dotnet::eventpipe
