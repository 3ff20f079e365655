#pragma once

#include <unordered_map>

#include "analysis/frame_rules.h"
#include "profile/interning.h"
#include "profile/recording.h"

namespace hotprobe::analysis {

// The stacks of any number of chunks in one tree, where a method is one frame: frames that agree in name and
// module are merged, whatever their line or raw name.
class CallTree {
 public:
  enum class Detail : uint8_t { methods, lines };
  // `rules` is for the analyses that read the tree. One that is only written out needs none.
  explicit CallTree(FrameRules rules, Detail detail = Detail::methods) : rules_(rules), detail_(detail) {}

  // Returns the node for each stack of the chunk.
  std::vector<profile::StackId> add(const profile::Recording& chunk);

  // As in a Recording, a caller has a lower id than its callees, and node 0 is the empty stack.
  const std::vector<profile::Stack>& nodes() const { return nodes_; }
  const std::vector<profile::Frame>& frames() const { return frames_; }
  const profile::Frame& leaf(profile::StackId node) const { return frames_[nodes_[node].frame]; }
  uint32_t depth(profile::StackId node) const { return depths_[node]; }

  FrameRules rules() const { return rules_; }

  // Root first. The pointers hold until the next add().
  std::vector<const profile::Frame*> path(profile::StackId node) const;

 private:
  profile::FrameId intern(const profile::Frame& frame);

  FrameRules rules_;
  Detail detail_;
  std::vector<profile::Frame> frames_;
  std::unordered_map<std::string, profile::FrameId> frame_ids_;
  std::vector<profile::Stack> nodes_{profile::Stack{}};
  std::vector<uint32_t> depths_{0};
  profile::StackIndex node_ids_;
};

}  // namespace hotprobe::analysis
