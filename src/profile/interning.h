// Indexes that give equal frames and equal stacks one id in a table that the caller owns.
#pragma once

#include <span>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::profile {

size_t hash_of(const Frame& frame);

class FrameIndex {
 public:
  FrameId intern(std::vector<Frame>& frames, const Frame& frame);

 private:
  struct Slot {
    size_t hash = 0;
    FrameId id = 0;
    bool used = false;
  };
  Slot& slot_for(size_t hash, const auto& is_match);

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

// Adds the contexts of chunks to one table. Those without a span id cannot be recognised in the next chunk.
class ContextIndex {
 public:
  // Returns where each of `added` is in `contexts`.
  std::vector<ContextId> intern(std::vector<Context>& contexts, std::span<const Context> added);

 private:
  std::map<Context, ContextId> ids_;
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
