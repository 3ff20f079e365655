// Gives a stack that the runtime cut its root back, where other stacks leave no doubt about it.
#pragma once

#include <unordered_map>

#include "profile/builder.h"

namespace hotprobe::dotnet::events {

// There is no doubt if, on the same thread, each method from the cut up to a root was only ever seen with
// one caller. So a cut inside a recursion stays a cut.
class StackStitcher {
 public:
  void learn(uint64_t thread, std::span<const profile::FrameRef> root_first, bool whole);
  // Puts the missing frames in front, or returns false.
  bool rejoin(uint64_t thread, std::vector<profile::FrameRef>& root_first) const;
  size_t size() const { return callers_.size(); }

 private:
  struct Caller {
    profile::FrameRef frame;  // null at a root
    bool is_one_of_several = false;
  };
  using Call = std::pair<uint64_t, profile::FrameRef>;  // thread and callee
  struct CallHash {
    size_t operator()(const Call& call) const {
      return call.first * 31 + std::hash<const void*>()(call.second.get());
    }
  };

  std::unordered_map<Call, Caller, CallHash> callers_;
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet::events
