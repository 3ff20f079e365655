#pragma once

#include <deque>
#include <unordered_map>

#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::clr {

// A thread in native code cannot be signalled at a random moment, so such a sample ends at the managed method
// that made the call. CPU timers can see below it, but at moments that are not fair. So the one says how much
// time a call took, and the other what it did in that time.
class NativeTails {
 public:
  using Frames = std::vector<profile::FrameRef>;

  explicit NativeTails(profile::RecordingBuilder& builder);

  // Stacks are root first, and `call` is Sample::native_call.
  void remember(uint64_t call, const Frames& whole_stack);
  // Until a timer has met that call, the tail is a marker.
  Frames complete(uint64_t call, Frames managed_part);

 private:
  static Frames::const_iterator start_of_tail(const Frames& frames);

  profile::FrameRef native_code_;
  // Oldest first. Each is used once, but the last until another comes.
  std::unordered_map<uint64_t, std::deque<Frames>> tails_;
};

}  // namespace hotprobe::dotnet::clr
