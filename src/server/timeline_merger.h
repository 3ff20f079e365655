// Joins the profiles of any number of processes, which may come in any order, into one Recording.
#pragma once

#include <map>

#include "profile/interning.h"
#include "server/store.h"

namespace hotprobe::server {

class TimelineMerger {
 public:
  Result<> add(const Digest& id, profile::Recording recording);
  // Has only the frames and stacks so far.
  const profile::Recording& dictionaries() const { return merged_; }
  profile::Recording take() &&;

 private:
  using Order = std::pair<int64_t, Digest>;
  using ProcessKey = std::pair<uint32_t, int64_t>;
  using ThreadKey = std::tuple<uint32_t, uint64_t, uint32_t>;  // process, id and OS id
  struct Lane {
    profile::ThreadIndex thread = 0;
    int64_t taken_until_ns = 0;
  };

  profile::ThreadIndex place_thread(profile::Thread thread, const profile::Recording& chunk);
  void append(profile::Recording chunk, const std::vector<uint32_t>& processes);

  profile::Recording merged_;
  profile::FrameIndex frames_;
  profile::StackIndex stacks_;
  profile::ContextIndex contexts_;
  std::map<Order, profile::Recording> chunks_;  // without frames, stacks and modules
  std::map<ProcessKey, std::pair<Order, std::vector<profile::Module>>> latest_modules_;
  std::map<ThreadKey, std::vector<Lane>> lanes_;
};

}  // namespace hotprobe::server
