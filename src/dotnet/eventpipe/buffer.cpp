#include "dotnet/eventpipe/buffer.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr uint64_t kReserveBytes = 8 << 20;
constexpr uint32_t kSmallBufferMb = 16;

uint64_t minus(uint64_t from, uint64_t amount) {
  return from - std::min(from, amount);
}

// Bytes of headroom for each byte of buffer.
uint64_t margin(const ipc::MemoryRoom& room) {
  return room.holds_us ? 4 : 2;
}

uint64_t affordable_mb(const ipc::MemoryRoom& room, uint64_t others_mb, uint64_t least_mb) {
  const uint64_t usable_mb = minus(room.headroom_bytes, kReserveBytes) >> 20;
  const uint64_t budget_mb = usable_mb / margin(room);
  const uint64_t spare_mb = minus(budget_mb + usable_mb / 8, others_mb);
  return std::max(minus(budget_mb, others_mb), std::min({least_mb, budget_mb, spare_mb}));
}

}  // namespace

Result<uint32_t> choose_buffer_mb(const ipc::Endpoint& endpoint, BufferNeed need) {
  const auto room = endpoint.memory();
  if (!room || need.force) return need.wanted_mb;
  const uint64_t others_mb = Claim(*room).others_mb();
  const uint64_t least_mb = std::min(need.least_mb, need.wanted_mb);
  const uint64_t buffer_mb = affordable_mb(*room, others_mb, std::min<uint64_t>(least_mb, kSmallBufferMb));
  if (buffer_mb >= least_mb) return std::min<uint64_t>(buffer_mb, need.wanted_mb);
  const uint64_t needed_bytes = ((least_mb + others_mb) << 20) * margin(*room) + kReserveBytes;
  return Failure(Error{
      .message = fmt::format(
          "{} has only {} left of its memory limit of {}, {}and an event buffer of {} MiB inside it could "
          "get "
          "it killed",
          endpoint.name(), format_bytes(room->headroom_bytes), format_bytes(room->limit_bytes),
          others_mb > 0 ? fmt::format("other hotprobe sessions may fill {} MiB of that, ", others_mb) : "",
          least_mb),
      .fix = fmt::format("{}raise the limit by {}, or accept the risk with --force",
                         others_mb > 0 ? "wait until they end, " : "",
                         format_bytes(minus(needed_bytes, room->headroom_bytes))),
      .error_number = ENOMEM});
}

uint32_t claim_buffer_mb(Claim& claim, const ipc::MemoryRoom& room, uint32_t buffer_mb, bool force) {
  claim.hold_mb(buffer_mb);
  const uint64_t others_mb = claim.others_mb();
  if (force || others_mb == 0) return buffer_mb;
  buffer_mb =
      std::clamp<uint64_t>(affordable_mb(room, others_mb, kSmallBufferMb), 1, std::max(buffer_mb, 1U));
  claim.hold_mb(buffer_mb);
  return buffer_mb;
}

}  // namespace hotprobe::dotnet::eventpipe
