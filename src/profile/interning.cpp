#include "profile/interning.h"

#include <bit>

namespace hotprobe::profile {

FrameId FrameIndex::intern(std::vector<Frame>& frames, Frame frame) {
  size_t hash = frame.line;
  for (const std::string* text :
       {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name}) {
    hash = hash * 31 + std::hash<std::string>()(*text);
  }
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (frames[entry->second] == frame) return entry->second;
  }
  frames.push_back(std::move(frame));
  return by_hash_.emplace(hash, frames.size() - 1)->second;
}

StackId& StackIndex::slot_for(const std::vector<Stack>& stacks, Stack stack) {
  const uint64_t key = uint64_t{stack.caller} << 32 | stack.frame;
  for (size_t at = (key * 0x9E3779B97F4A7C15) >> (std::countl_zero(slots_.size()) + 1);; ++at) {
    StackId& slot = slots_[at & (slots_.size() - 1)];
    if (slot == kEmptyStack || stacks[slot] == stack) return slot;
  }
}

StackId StackIndex::intern(std::vector<Stack>& stacks, Stack stack) {
  if (stacks.size() * 2 > slots_.size()) {
    slots_.assign(std::bit_ceil(stacks.size() * 2 + 64), kEmptyStack);
    for (StackId id = 1; id < stacks.size(); ++id) slot_for(stacks, stacks[id]) = id;
  }
  StackId& slot = slot_for(stacks, stack);
  if (slot == kEmptyStack) {
    slot = stacks.size();
    stacks.push_back(stack);
  }
  return slot;
}

StackId StackIndex::intern(std::vector<Stack>& stacks, std::span<const FrameId> root_first) {
  StackId stack = kEmptyStack;
  for (const FrameId frame : root_first) stack = intern(stacks, Stack{stack, frame});
  return stack;
}

}  // namespace hotprobe::profile
