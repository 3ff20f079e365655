#pragma once

#include "php/detect.h"
#include "php/scoreboard.h"
#include "profile/recording.h"

namespace hotprobe::php {

// Gives each chunk the number of requests that began in it, or none if that is not known. Only FPM has such a
// count: Apache's needs ExtendedStatus, and includes static files.
class RequestCounter {
 public:
  // For a master it counts in all pools, whichever workers come and go. The process must outlive it.
  RequestCounter(const target::Process& process, bool is_fpm, bool is_master);

  // Adds the requests since the last call.
  void count(profile::Recording& chunk, int64_t now_ns);
  // For a chunk that may end before the next count(), which then has its requests along with its cpu samples.
  void open(profile::Recording& chunk) const;
  // False if FPM counts requests that never come.
  bool can_count() const { return can_count_; }
  // To be called when a worker is seen in a request.
  void inspect(Memory& memory, const Globals& globals);

 private:
  void find_tallies(int64_t now_ns);
  std::optional<uint64_t> read_total();

  const target::Process& process_;
  bool is_master_;
  bool can_count_;
  ProcessMemory memory_;
  Snapshot snapshot_;
  std::vector<RequestTally> tallies_;
  std::optional<uint64_t> total_;
  int64_t next_search_ns_ = 0;
  std::optional<int64_t> spoiled_chunk_;  // by its start
  uint64_t sightings_ = 0;
};

}  // namespace hotprobe::php
