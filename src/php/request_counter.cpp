#include "php/request_counter.h"

#include <utility>

#include "base/clock.h"
#include "php/server_request.h"

namespace hotprobe::php {
namespace {

// The first so many requests are all inspected, and then one in so many.
constexpr uint64_t kInspectionStride = 16;
// No pool gets that many between two reads.
constexpr uint64_t kMaxRequests = uint64_t{1} << 32;

}  // namespace

RequestCounter::RequestCounter(const target::Process& process, bool is_fpm, bool is_master)
    : process_(process), is_master_(is_master), can_count_(is_fpm), memory_(process.pid()) {
  if (can_count_) find_tallies(unix_ns());
}

void RequestCounter::find_tallies(int64_t now_ns) {
  next_search_ns_ = now_ns + kSecond;
  const auto maps = process_.maps().value_or(std::vector<target::Mapping>());
  tallies_.clear();
  snapshot_.begin(memory_);
  if (is_master_) {
    for (FpmPool& pool : find_fpm_pools(snapshot_, maps)) tallies_.push_back(std::move(pool.requests));
  } else if (auto slot = find_fpm_slot(snapshot_, maps, process_.ns_pid())) {
    tallies_.push_back(std::move(slot->requests));
  }
  total_ = read_total();
}

std::optional<uint64_t> RequestCounter::read_total() {
  if (tallies_.empty()) return std::nullopt;
  snapshot_.begin(memory_);
  uint64_t total = 0;
  for (const RequestTally& tally : tallies_) {
    const auto count = tally.read(snapshot_);
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

void RequestCounter::open(profile::Recording& chunk) const {
  if (can_count_ && total_ && spoiled_chunk_ != chunk.start_ns && !chunk.usage.requests)
    chunk.usage.requests = 0;
}

void RequestCounter::count(profile::Recording& chunk, int64_t now_ns) {
  const auto before = std::exchange(total_, can_count_ && total_ ? read_total() : std::nullopt);
  if (total_ && *total_ - *before < kMaxRequests) {
    open(chunk);
    if (chunk.usage.requests) *chunk.usage.requests += static_cast<int64_t>(*total_ - *before);
    return;
  }
  // A reload takes the last requests of the old scoreboard with it.
  spoiled_chunk_ = chunk.start_ns;
  chunk.usage.requests.reset();
  total_.reset();
  if (can_count_ && now_ns >= next_search_ns_) find_tallies(now_ns);
}

// On a connection that is kept open, FPM counts the wait for the next request as one, also if none comes.
// Behind nginx with fastcgi_keep_conn and no keepalive, that doubles its figure.
void RequestCounter::inspect(Memory& memory, const Globals& globals) {
  ++sightings_;
  if (!can_count_ || (sightings_ > kInspectionStride && sightings_ % kInspectionStride != 0)) return;
  snapshot_.begin(memory);
  can_count_ = !keeps_connection(snapshot_, globals);
}

}  // namespace hotprobe::php
