#include "analysis/call_tree.h"

namespace hotprobe::analysis {

using namespace profile;

FrameId CallTree::intern(const Frame& frame) {
  // 0xFF separates the parts because it cannot occur in UTF-8.
  std::string key = frame.name() + '\xFF' + frame.module;
  if (detail_ == Detail::lines) key += '\xFF' + frame.file + '\xFF' + std::to_string(frame.line);
  const auto [entry, added] = frame_ids_.try_emplace(std::move(key), frames_.size());
  if (added) {
    frames_.push_back(frame);
    if (detail_ == Detail::methods) frames_.back().line = 0;
  } else if (frames_[entry->second].file.empty()) {
    frames_[entry->second].file = frame.file;
  }
  return entry->second;
}

std::vector<StackId> CallTree::add(const Recording& chunk) {
  std::vector<FrameId> frames;
  frames.reserve(chunk.frames.size());
  for (const Frame& frame : chunk.frames) frames.push_back(intern(frame));
  std::vector<StackId> nodes(chunk.stacks.size(), kEmptyStack);
  for (StackId id = 1; id < chunk.stacks.size(); ++id) {
    const StackId caller = nodes[chunk.stacks[id].caller];
    nodes[id] = node_ids_.intern(nodes_, Stack{caller, frames[chunk.stacks[id].frame]});
    if (nodes[id] == depths_.size()) depths_.push_back(depths_[caller] + 1);
  }
  return nodes;
}

std::vector<const Frame*> CallTree::path(StackId node) const {
  std::vector<const Frame*> frames(depths_[node]);
  for (; node != kEmptyStack; node = nodes_[node].caller) frames[depths_[node] - 1] = &leaf(node);
  return frames;
}

}  // namespace hotprobe::analysis
