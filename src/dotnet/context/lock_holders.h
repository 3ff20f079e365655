#pragma once

#include "dotnet/context/copy_rules.h"
#include "dotnet/objects/locks.h"
#include "sampling/wall_stacks.h"

namespace hotprobe::dotnet::context {

using ThreadKey = sampling::WallStacks::ThreadKey;

// For a Monitor or a Lock. The frames are leaf first.
bool waits_for_lock(std::span<const profile::Frame> frames);

// One look at one thread.
struct Sighting {
  ThreadKey thread = 0;
  uint32_t ns_id = 0;
  int64_t time_ns = 0;
  uint64_t sp = 0;
  std::string_view stack;  // its top
};

// Learns from the wall samples of waiters which locks matter, and from those of their holders what these do.
// All that it is given must outlive it.
class LockHolders {
 public:
  LockHolders(objects::Clr& clr, CopyRules& rules) : clr_(clr), locks_(clr), rules_(rules) {}

  struct News {
    bool is_waiting = false;
    std::string holder;  // for the thread that was seen; empty unless it waits for a known one
    std::vector<std::pair<ThreadKey, std::string>> for_others;
  };
  // `copy` has the watched locks as they were at that look.
  News observe(const Sighting& sighting, const sampling::Frames& frames, const objects::Memory& copy);
  void forget(ThreadKey thread);

 private:
  struct Watched {
    objects::Lock lock;  // at address 0 if the place is free
    std::string holder;
    std::set<ThreadKey> waiters;
    int64_t awaited_ns = 0;
  };

  Watched* watch(const objects::Lock& lock);

  objects::Clr& clr_;
  objects::Locks locks_;
  CopyRules& rules_;
  std::array<Watched, wire::kMaxWatchedLocks> watched_;
};

}  // namespace hotprobe::dotnet::context
