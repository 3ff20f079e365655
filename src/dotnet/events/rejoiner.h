// Gives a stack that the runtime cut its root back, where other stacks leave no doubt about it.
#pragma once

#include <unordered_map>

#include "profile/builder.h"

namespace hotprobe::dotnet::events {

// There is no doubt if, on the same thread, each method from the cut up to a root was only ever seen with
// one caller. So a cut inside a recursion stays a cut.
class Rejoiner {
 public:
  using FrameKey = profile::RecordingBuilder::FrameKey;

  void learn(uint64_t thread, std::span<const FrameKey> root_first, bool whole);
  // Puts the missing frames in front, or returns false.
  bool rejoin(uint64_t thread, std::vector<FrameKey>& root_first) const;

 private:
  std::unordered_map<uint64_t, FrameKey> callers_;  // by thread and frame
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet::events
