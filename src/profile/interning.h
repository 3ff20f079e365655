// Indexes that give equal frames and equal stacks one id in a table that the caller owns.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::profile {

class FrameIndex {
 public:
  FrameId intern(std::vector<Frame>& frames, Frame frame);

 private:
  std::unordered_multimap<size_t, FrameId> by_hash_;
};

// Open addressing over the ids alone: a recording can hold millions of stacks.
class StackIndex {
 public:
  StackId intern(std::vector<Stack>& stacks, Stack stack);
  StackId intern(std::vector<Stack>& stacks, std::span<const FrameId> root_first);

 private:
  StackId& slot_for(const std::vector<Stack>& stacks, Stack stack);
  std::vector<StackId> slots_;
};

}  // namespace hotprobe::profile
