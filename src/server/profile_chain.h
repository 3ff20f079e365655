// Lays profiles end to end, without their threads. A comparison sees from that how unevenly work comes,
// however many processes there were and whatever the gaps between their profiles.
#pragma once

#include <map>

#include "profile/merger.h"
#include "server/store.h"

namespace hotprobe::server {

class ProfileChain {
 public:
  void add(const Digest& id, profile::Recording recording);
  // The totals of other profiles. Their samples keep no time.
  void add_totals(profile::Recording totals);

  const profile::Recording& so_far() const { return merger_.merged(); }
  // Has only frames, stacks and samples.
  profile::Recording take(int64_t start_ns) &&;

 private:
  struct Link {
    size_t first_sample, samples;
    int64_t duration_ns;
  };

  profile::Merger merger_;
  std::multimap<std::pair<int64_t, Digest>, Link> links_;  // by start
};

}  // namespace hotprobe::server
