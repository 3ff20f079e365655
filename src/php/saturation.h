// Whether a pool has a worker left for a new request, for `dump` and for recordings.
#pragma once

#include <map>

#include "php/detect.h"
#include "profile/workers.h"

namespace hotprobe::php {

// "www" for a worker of that pool of FPM; else empty.
std::string pool_of(std::string_view command);

class PoolTally {
 public:
  // An idle worker has no frames. They are root first.
  void add(const std::string& name, std::span<const profile::Frame* const> frames, bool is_waiting);
  // Those in which at least nine of ten workers are busy.
  std::vector<profile::Saturation> busy_pools() const;

 private:
  struct Tally {
    profile::Saturation pool;
    std::map<std::string, size_t> by_place;
  };
  std::map<std::string, Tally> tallies_;
};

// Connections to a listening Unix socket of this process that nobody has accepted. `table` is /proc/net/unix,
// and `inodes` are those of its sockets.
std::optional<size_t> count_unaccepted(std::string_view table, std::span<const uint64_t> inodes);

// Adds FPM's limit and its listen queue. False if the pool is below that limit, and so only has to grow.
bool is_at_fpm_limit(const target::Process& master, pid_t worker, profile::Saturation& pool);

}  // namespace hotprobe::php
