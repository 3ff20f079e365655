// What a process waits for at one moment, beyond what its threads' stacks show.
#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// Async methods that wait in the same way.
struct AwaitGroup {
  uint64_t count = 0;
  std::string endpoint;
  std::string awaited;        // the type of what the innermost waits for; may be empty
  std::vector<Frame> frames;  // root first
};

// A thread that was last seen waiting for some kind of lock.
struct Waiter {
  Thread thread;
  std::vector<Frame> frames;  // leaf first
};

// Threads are given by their Thread::ns_id.
struct AwaitedLock {
  uint64_t address = 0;
  std::string kind;  // "Monitor"
  std::string type;  // of the object that it is on; may be empty
  uint32_t owner = 0;
  std::vector<uint32_t> waiters;
  // Those who waited for the same owner at two readings.
  std::vector<uint32_t> lasting_waiters;
};

struct Waits {
  std::vector<AwaitGroup> awaits;  // the largest first
  std::vector<AwaitedLock> locks;
  std::vector<std::string> notes;
};

}  // namespace hotprobe::profile
