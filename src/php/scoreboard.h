// The shared memory in which FPM keeps the figures of its status page. Its structures are in no installed
// header, so they are recognised by their content.
#pragma once

#include <vector>

#include "php/layout.h"
#include "php/memory.h"
#include "target/procfs.h"

namespace hotprobe::php {

// A number in the scoreboard that grows by one with each request.
struct RequestTally {
  uint64_t address = 0;
  // Bytes near it that change when FPM reloads, or gives the place to another worker.
  uint64_t mark_address = 0;
  std::string mark;

  // Nothing once it is no longer the same tally.
  std::optional<uint64_t> read(Snapshot& snapshot) const;
};

struct FpmPool {
  static constexpr size_t kLongestName = 31;

  std::string name;
  bool is_static = false;
  uint32_t max_children = 0;
  RequestTally requests;
  uint32_t queued = 0;  // as of the last second, and only on a TCP port
};

struct FpmSlot {
  std::optional<int64_t> request_start_ns;  // in Unix time; of its latest request
  RequestTally requests;
  uint64_t address = 0;
};

// The part of a worker's entry that changes with each request. Times are Unix time, if its clock is ours.
struct FpmProgress {
  static constexpr size_t kBytes = 112, kNumber = 40;

  pid_t ns_pid = 0;
  uint64_t number = 0;  // of its latest request
  bool has_headers = false;
  bool is_over = false;
  int64_t start_ns = 0;
  int64_t stage_start_ns = 0;
  int64_t last_duration_ns = 0;  // of the latest that has ended

  // Where in the entry the request's method is.
  static Range method_in(const Layout& layout);
  static FpmProgress parse(std::string_view entry);
};

// Those that run scripts. `maps` are the master's.
std::vector<FpmPool> find_fpm_pools(Snapshot& snapshot, std::span<const target::Mapping> maps);

// The entry of one worker.
std::optional<FpmSlot> find_fpm_slot(Snapshot& snapshot, std::span<const target::Mapping> maps, pid_t ns_pid);

}  // namespace hotprobe::php
