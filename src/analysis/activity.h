// Tells from a stack what its thread is doing.
#pragma once

#include "analysis/call_tree.h"

namespace hotprobe::analysis {

// Code that the owner of the process wrote. Where the source could not tell, all but the runtime and its
// frameworks.
bool is_user_frame(const profile::Frame& frame, FrameRules rules);

Role role_of(std::string_view name, std::string_view module, FrameRules rules);

enum class Activity : uint8_t {
  other,
  idle,        // a pool or service thread that waits for work
  task_wait,   // blocked until a task completes
  lock_wait,   // blocked until it gets a lock
  spin_wait,   // inside one of the runtime's spinning helpers
  polling,     // reading the clock, or sleeping
  in_runtime,  // in the runtime's native code, straight from the user's method
};

class ActivityClassifier {
 public:
  // Takes in the nodes that are new since the last call, each in constant time.
  void update(const std::vector<profile::Frame>& frames, const std::vector<profile::Stack>& nodes,
              FrameRules rules);
  void update(const CallTree& tree) { update(tree.frames(), tree.nodes(), tree.rules()); }

  Activity activity(profile::StackId node) const;
  bool on_pool_thread(profile::StackId node) const;
  // The deepest node on the way to `node` whose frame is the user's, else a package's; else kEmptyStack.
  profile::StackId user_node(profile::StackId node) const { return user_nodes_[node]; }
  // A pool thread spins for a while before it sleeps. Its CPU time falls as the load rises.
  bool seeks_work(profile::StackId node) const;
  // Also true for the frames that every pool thread has, which say nothing about its work.
  bool is_idle_fragment(profile::StackId node) const;

 private:
  std::vector<uint16_t> frame_traits_;
  std::vector<uint16_t> node_traits_{0};
  std::vector<profile::StackId> user_nodes_{profile::kEmptyStack};
};

}  // namespace hotprobe::analysis
