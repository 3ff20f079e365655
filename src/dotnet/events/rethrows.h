// The runtime reports an exception again at each `await` and `throw;` that it passes. Its events do not say
// which object they are about, so exceptions are told apart by their type and message.
#pragma once

#include <unordered_map>
#include <vector>

#include "dotnet/nettrace/trace.h"
#include "profile/frame_pool.h"

namespace hotprobe::dotnet::events {

struct Throw {
  uint64_t likeness = 0;  // a hash of type and message; 0 if unknown
  bool is_rethrow = false;

  // From the payload of the runtime's ExceptionThrown, which marks `throw;` but not an await.
  static Throw read(std::string_view payload, uint32_t pointer_size);
};

class Rethrows {
 public:
  // Threads are not in time order, so give it the first throws of a batch before asking about its rethrows.
  void note_first_throw(uint64_t likeness, int64_t time_ns);

  // Whether the exception has been counted. One that was put into a task without a throw counts at its first
  // await. `site` stands for the code that rethrows.
  bool is_repeat(uint64_t likeness, uint64_t thread, const profile::FrameRef& site, int64_t time_ns);

  void forget_old(int64_t now_ns);

 private:
  // The awaits that one exception has passed, which follow each other on one thread.
  struct Path {
    uint64_t likeness = 0;
    int64_t last_ns = 0;
    std::vector<profile::FrameRef> sites;
  };

  std::unordered_map<uint64_t, int64_t> thrown_ns_;  // by likeness
  std::unordered_map<uint64_t, Path> paths_;         // by thread
};

}  // namespace hotprobe::dotnet::events
