#pragma once

#include <deque>
#include <unordered_map>

#include "profile/recording.h"

namespace hotprobe::analysis {

// Leaves of a capture only the requests that took at least so long. A request tells its length as it ends, so
// each chunk is held back for a minute of the capture's time.
class SlowRequests {
 public:
  explicit SlowRequests(int64_t least_ns) : least_ns_(least_ns) {}

  // Both return the chunks that are ready, in order.
  std::vector<profile::Recording> add(profile::Recording chunk);
  std::vector<profile::Recording> finish();

  // Of all requests, slow or not; none if there was none.
  std::optional<int64_t> longest_ns() const { return longest_ns_; }

 private:
  struct Extent {
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    bool is_told = false;  // by its span; else it is what its samples cover
  };

  const std::string& id_of(const profile::Recording& chunk, profile::ContextId context) const;
  profile::Recording release();

  int64_t least_ns_;
  std::optional<int64_t> longest_ns_;
  std::deque<profile::Recording> held_;
  std::unordered_map<std::string, Extent> extents_;
  std::unordered_map<std::string, std::string> aliases_;  // as in RequestTable
};

}  // namespace hotprobe::analysis
