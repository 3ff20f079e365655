#include "php/scoreboard.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::php {
namespace {

// Both structures of fpm_scoreboard.h begin with a lock.
constexpr size_t kLockSize = 16;
constexpr uint64_t kLargestRead = 1 << 20, kLargestBoard = 16 << 20;

// Each pool has a shared anonymous mapping, which begins with its fpm_scoreboard_s.
bool is_shared_anonymous(const target::Mapping& mapping) {
  return mapping.path == "/dev/zero";
}

bool is_unix_second(uint64_t value) {
  return value > 1'000'000'000 && value < 8'000'000'000;
}

RequestTally tally_in(std::string_view entry, uint64_t address, size_t mark_start, size_t mark_end,
                      size_t count_offset) {
  return {address + count_offset, address + mark_start,
          std::string(entry.substr(mark_start, mark_end - mark_start))};
}

// struct fpm_scoreboard_s, whose start_epoch is aligned to 8 bytes.
std::optional<FpmPool> read_pool_named_at(Snapshot& snapshot, uint64_t address, size_t name_at) {
  constexpr uint32_t kStatic = 1, kOnDemand = 3;
  const size_t manager_at = name_at + FpmPool::kLongestName + 1, started_at = manager_at / 8 * 8 + 8;
  const size_t requests_at = started_at + 24, queued_at = started_at + 36, slots_at = started_at + 48;
  const std::string_view head = snapshot.bytes(address, slots_at + sizeof(uint32_t));
  if (head.empty()) return std::nullopt;
  std::string_view padded = head.substr(name_at, FpmPool::kLongestName + 1);
  const std::string_view name = take_until(padded, '\0');
  const auto manager = field<uint32_t>(head, manager_at);
  const auto slots = field<uint32_t>(head, slots_at);
  if (name.empty() || name.size() > FpmPool::kLongestName || manager < kStatic || manager > kOnDemand ||
      !is_unix_second(field(head, started_at)) || slots == 0)
    return std::nullopt;
  return FpmPool{std::string(name), manager == kStatic, slots,
                 tally_in(head, address, name_at, started_at + sizeof(uint64_t), requests_at),
                 field<uint32_t>(head, queued_at)};
}

// Patch releases have put a writer's flag and a count of readers after the lock, so no version tells which it
// is.
std::optional<FpmPool> read_pool(Snapshot& snapshot, uint64_t address) {
  constexpr size_t kFlagAndCount = 12;
  const std::optional<FpmPool> pool = read_pool_named_at(snapshot, address, kLockSize);
  return pool ? pool : read_pool_named_at(snapshot, address, kLockSize + kFlagAndCount);
}

// struct fpm_scoreboard_proc_s
constexpr size_t kSlotPid = 32, kSlotRequests = FpmProgress::kNumber, kSlotStage = 48, kSlotAccepted = 56,
                 kSlotDuration = 72, kSlotStageStart = 96;

int64_t timeval_at(std::string_view entry, size_t offset) {
  return int64_t{field<uint32_t>(entry, offset)} * kSecond +
         field<uint32_t>(entry, offset + 8) * kMicrosecond;
}

std::optional<FpmSlot> read_slot(std::string_view entry, uint64_t address, pid_t ns_pid) {
  constexpr size_t kUsed = 16, kStarted = 24, kAcceptedEpoch = 88;
  if (field<int32_t>(entry, kUsed) != 1 || field<int32_t>(entry, kSlotPid) != ns_pid ||
      !is_unix_second(field(entry, kStarted)))
    return std::nullopt;
  FpmSlot slot{.requests = tally_in(entry, address, kLockSize, kSlotPid + sizeof(int32_t), kSlotRequests),
               .address = address};
  const int64_t start_ns = unix_from_monotonic(timeval_at(entry, kSlotAccepted));
  // The two clocks agree unless the worker has had no request, or is in another time namespace.
  if (std::abs(start_ns / kSecond - field<uint32_t>(entry, kAcceptedEpoch)) <= 2)
    slot.request_start_ns = start_ns;
  return slot;
}

}  // namespace

Range FpmProgress::method_in(const Layout& layout) {
  // The URI and the query come before it, and have more room from 8.5.
  constexpr uint64_t kMethodBytes = 16;
  return {kBytes + (std::pair(layout.major, layout.minor) < std::pair(8U, 5U) ? 128 + 512 : 512 + 2048),
          kMethodBytes};
}

FpmProgress FpmProgress::parse(std::string_view entry) {
  enum Stage : uint8_t { kAccepting = 1, kReadingHeaders };
  const auto stage = field<uint32_t>(entry, kSlotStage);
  return {.ns_pid = field<int32_t>(entry, kSlotPid),
          .number = field(entry, kSlotRequests),
          .has_headers = stage != kReadingHeaders,
          .is_over = stage == kAccepting,
          .start_ns = unix_from_monotonic(timeval_at(entry, kSlotAccepted)),
          .stage_start_ns = unix_from_monotonic(timeval_at(entry, kSlotStageStart)),
          .last_duration_ns = timeval_at(entry, kSlotDuration)};
}

std::optional<uint64_t> RequestTally::read(Snapshot& snapshot) const {
  const std::string_view bytes = snapshot.bytes(mark_address, address + sizeof(uint64_t) - mark_address);
  if (bytes.empty() || !bytes.starts_with(mark)) return std::nullopt;
  return field(bytes, address - mark_address);
}

std::vector<FpmPool> find_fpm_pools(Snapshot& snapshot, std::span<const target::Mapping> maps) {
  std::vector<FpmPool> pools;
  std::set<std::string> status_pools;  // what pm.status_listen adds
  for (const target::Mapping& mapping : maps) {
    auto pool = is_shared_anonymous(mapping) ? read_pool(snapshot, mapping.start) : std::nullopt;
    if (!pool) continue;
    status_pools.insert(pool->name + "_status");
    pools.push_back(std::move(*pool));
  }
  constexpr uint32_t kStatusWorkers = 2;
  std::erase_if(pools, [&](const FpmPool& pool) {
    return status_pools.contains(pool.name) && !pool.is_static && pool.max_children == kStatusWorkers;
  });
  return pools;
}

std::optional<FpmSlot> find_fpm_slot(Snapshot& snapshot, std::span<const target::Mapping> maps,
                                     pid_t ns_pid) {
  constexpr size_t kSlotSize = 96;
  for (const target::Mapping& mapping : maps) {
    // OPcache has such a mapping too, and a much larger one.
    if (!is_shared_anonymous(mapping) ||
        (mapping.end - mapping.start > kLargestRead && !read_pool(snapshot, mapping.start)))
      continue;
    const uint64_t end = std::min(mapping.end, mapping.start + kLargestBoard);
    for (uint64_t start = mapping.start; start + kSlotSize <= end; start += kLargestRead - kSlotSize) {
      const std::string_view board = snapshot.bytes(start, std::min(kLargestRead, end - start));
      for (size_t at = 0; at + kSlotSize <= board.size(); at += sizeof(uint64_t)) {
        if (auto slot = read_slot(board.substr(at, kSlotSize), start + at, ns_pid)) return slot;
      }
    }
  }
  return std::nullopt;
}

}  // namespace hotprobe::php
