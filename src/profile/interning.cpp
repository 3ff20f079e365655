#include "profile/interning.h"

#include <bit>
#include <utility>

namespace hotprobe::profile {

size_t hash_of(const Frame& frame) {
  size_t hash = frame.line;
  for (const std::string* text :
       {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name})
    hash = hash * 31 + std::hash<std::string>()(*text);
  return hash;
}

FrameIndex::Slot& FrameIndex::slot_for(size_t hash, const auto& is_match) {
  for (size_t at = (hash * 0x9E3779B97F4A7C15) >> (std::countl_zero(slots_.size()) + 1);; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (!slot.used || (slot.hash == hash && is_match(slot.id))) return slot;
  }
}

FrameId FrameIndex::intern(std::vector<Frame>& frames, const Frame& frame) {
  if (used_ * 2 >= slots_.size()) {
    const size_t size = std::max<size_t>(64, slots_.size() * 2);
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(size))) {
      if (old.used) slot_for(old.hash, [](FrameId) { return false; }) = old;
    }
  }
  const size_t hash = hash_of(frame);
  Slot& slot = slot_for(hash, [&](FrameId id) { return frames[id] == frame; });
  if (!slot.used) {
    slot = {hash, static_cast<FrameId>(frames.size()), true};
    frames.push_back(frame);
    ++used_;
  }
  return slot.id;
}

std::vector<ContextId> ContextIndex::intern(std::vector<Context>& contexts, std::span<const Context> added) {
  std::vector<ContextId> places{kNoContext};
  for (Context context : added.subspan(1)) {
    context.parent = places[context.parent];
    const auto next = static_cast<ContextId>(contexts.size());
    places.push_back(context.span_id.empty() ? next : ids_.try_emplace(context, next).first->second);
    if (places.back() == next) contexts.push_back(std::move(context));
  }
  return places;
}

StackId& StackIndex::slot_for(const std::vector<Stack>& stacks, Stack stack) {
  const uint64_t key = uint64_t{stack.caller} << 32 | stack.frame;
  for (size_t at = (key * 0x9E3779B97F4A7C15) >> (std::countl_zero(slots_.size()) + 1);; ++at) {
    StackId& slot = slots_[at & (slots_.size() - 1)];
    if (slot == kEmptyStack || stacks[slot] == stack) return slot;
  }
}

StackId& StackIndex::place_for(const std::vector<Stack>& stacks, Stack stack) {
  StackId& first = first_callees_[stack.caller];
  if (first == kEmptyStack || stacks[first] == stack) return first;
  if (hashed_ * 2 >= slots_.size()) {
    const size_t size = std::max<size_t>(64, slots_.size() * 2);
    for (const StackId id : std::exchange(slots_, std::vector<StackId>(size))) {
      if (id != kEmptyStack) slot_for(stacks, stacks[id]) = id;
    }
  }
  StackId& slot = slot_for(stacks, stack);
  if (slot == kEmptyStack) ++hashed_;
  return slot;
}

StackId StackIndex::intern(std::vector<Stack>& stacks, Stack stack) {
  for (StackId id = first_callees_.size(); id < stacks.size(); ++id) {
    place_for(stacks, stacks[id]) = id;
    first_callees_.push_back(kEmptyStack);
  }
  StackId& place = place_for(stacks, stack);
  if (place != kEmptyStack) return place;
  place = stacks.size();
  stacks.push_back(stack);
  first_callees_.push_back(kEmptyStack);
  return stacks.size() - 1;
}

StackId StackIndex::intern(std::vector<Stack>& stacks, std::span<const FrameId> root_first) {
  StackId stack = kEmptyStack;
  for (const FrameId frame : root_first) stack = intern(stacks, Stack{stack, frame});
  return stack;
}

}  // namespace hotprobe::profile
