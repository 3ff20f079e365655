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

// A recording can hold millions of stacks. Most are the only callee of their caller, and are found without
// hashing or a cache miss; the others by open addressing over the ids alone.
class StackIndex {
 public:
  StackId intern(std::vector<Stack>& stacks, Stack stack);
  StackId intern(std::vector<Stack>& stacks, std::span<const FrameId> root_first);

 private:
  // Holds the stack's id, or is empty and must then be filled.
  StackId& place_for(const std::vector<Stack>& stacks, Stack stack);
  StackId& slot_for(const std::vector<Stack>& stacks, Stack stack);
  std::vector<StackId> first_callees_{kEmptyStack};
  std::vector<StackId> slots_;
  size_t hashed_ = 0;
};

}  // namespace hotprobe::profile
