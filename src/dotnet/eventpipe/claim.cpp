#include "dotnet/eventpipe/claim.h"

#include <fcntl.h>

#include <algorithm>
#include <random>
#include <vector>

namespace hotprobe::dotnet::eventpipe {
namespace {

struct Range {
  int64_t start = 0;
  int64_t end = 0;
};

// Read locks may overlap, so each claim takes one of very many slots by chance.
constexpr int64_t kSlotBytes = int64_t{1} << 21;
constexpr int64_t kSlots = int64_t{1} << 40;
constexpr Range kTurn{0, 1};
constexpr Range kBuffers{kSlotBytes, (kSlots + 1) * kSlotBytes};
constexpr int kMaxLooks = 4096;

// These locks belong to the open folder and not to the process. Without them, there is no meeting place.
#ifdef __linux__
constexpr int kSetLock = F_OFD_SETLK;
constexpr int kGetLock = F_OFD_GETLK;
#else
constexpr int kSetLock = F_SETLK;
constexpr int kGetLock = F_GETLK;
#endif

struct flock lock_of(short type, Range range) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = range.start;
  lock.l_len = range.end - range.start;
  return lock;
}

void set_lock(const Fd& folder, short type, Range range) {
  struct flock lock = lock_of(type, range);
  fcntl(folder.get(), kSetLock, &lock);
}

// The kernel names one lock at a time, in no order.
std::optional<Range> find_other(const Fd& folder, Range range) {
  struct flock lock = lock_of(F_WRLCK, range);
  if (range.start >= range.end || fcntl(folder.get(), kGetLock, &lock) != 0 || lock.l_type == F_UNLCK)
    return std::nullopt;
  const bool reaches_end = lock.l_len == 0 || lock.l_len > range.end - lock.l_start;
  return Range{std::max<int64_t>(lock.l_start, range.start),
               reaches_end ? range.end : lock.l_start + lock.l_len};
}

}  // namespace

Claim::Claim(const ipc::MemoryRoom& room) {
  if (room.meeting_place)
    folder_.reset(openat(room.meeting_place->get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::random_device chance;
  slot_ = std::uniform_int_distribution<int64_t>(1, kSlots)(chance) * kSlotBytes;
}

void Claim::hold_mb(uint32_t buffer_mb) {
  const int64_t end = slot_ + std::clamp<int64_t>(buffer_mb, 1, kSlotBytes - 1);
  set_lock(folder_, F_RDLCK, {slot_, end});
  set_lock(folder_, F_UNLCK, {end, slot_ + kSlotBytes});
}

uint64_t Claim::others_mb() const {
  uint64_t sum = 0;
  std::vector<Range> unseen{kBuffers};
  for (int looks = 0; !unseen.empty() && looks < kMaxLooks; ++looks) {
    const Range range = unseen.back();
    unseen.pop_back();
    const auto other = find_other(folder_, range);
    if (!other) continue;
    sum += std::min(other->end - other->start, kSlotBytes);
    unseen.insert(unseen.end(), {{range.start, other->start}, {other->end, range.end}});
  }
  return sum;
}

bool Claim::try_turn() {
  set_lock(folder_, F_RDLCK, kTurn);
  if (!find_other(folder_, kTurn)) return true;
  set_lock(folder_, F_UNLCK, kTurn);
  return false;
}

}  // namespace hotprobe::dotnet::eventpipe
