#include "analysis/activity.h"

#include <algorithm>

namespace hotprobe::analysis {

using namespace profile;
using namespace trait;

namespace {

// A node has the traits of every frame on its path, but a frame of the user or of a package clears all others
// than these: what counts is what the runtime does below their deepest call.
constexpr uint16_t kLasting = kUser | kPackage | kPoolThread | kCode;

bool is_outside_framework(const Frame& frame, FrameRules rules) {
  const auto own = std::ranges::find(rules, frame.kind, &RuntimeRules::kind);
  return own != rules.end() && own->is_outside_framework(frame);
}

uint16_t traits_of(const Frame& frame, FrameRules rules) {
  if (frame.kind == FrameKind::synthetic && frame.function == kThreadPoolName)
    return kPoolThread | kServiceLoop;
  if (frame.kind == FrameKind::synthetic) return frame.function == kLockWaitName ? kLockWait : 0;
  const bool is_user = is_user_frame(frame, rules);
  if (!is_user && is_outside_framework(frame, rules)) return kCode | kPackage;
  uint16_t traits = is_user ? kCode | kUser : kCode;
  for (const RuntimeRules& runtime : rules) traits |= runtime.traits_of(frame, is_user);
  return traits;
}

}  // namespace

bool is_user_frame(const Frame& frame, FrameRules rules) {
  return frame.owner == Owner::unknown ? is_outside_framework(frame, rules)
                                       : frame.owner == Owner::application;
}

Role role_of(std::string_view name, std::string_view module, FrameRules rules) {
  Role role = Role::none;
  for (const RuntimeRules& runtime : rules) {
    if (runtime.role_of != nullptr) role = std::max(role, runtime.role_of(name, module));
  }
  return role;
}

void ActivityClassifier::update(const std::vector<Frame>& frames, const std::vector<Stack>& nodes,
                                FrameRules rules) {
  for (size_t id = frame_traits_.size(); id < frames.size(); ++id)
    frame_traits_.push_back(traits_of(frames[id], rules));
  for (size_t id = node_traits_.size(); id < nodes.size(); ++id) {
    const Stack& node = nodes[id];
    const uint16_t own = frame_traits_[node.frame];
    uint16_t inherited = node_traits_[node.caller];
    if ((own & (kUser | kPackage)) != 0) inherited &= kLasting;
    if ((own & kCallback) != 0) inherited &= ~kAwaitsWork;
    // Only a path that ends in a service loop is without content.
    if ((own & kServiceLoop) == 0) inherited &= ~kServiceLoop;
    node_traits_.push_back(inherited | own);
    const bool stands_in = (own & kPackage) != 0 && (inherited & kUser) == 0;
    user_nodes_.push_back((own & kUser) != 0 || stands_in ? id : user_nodes_[node.caller]);
  }
}

Activity ActivityClassifier::activity(StackId node) const {
  const auto has = [traits = node_traits_[node]](uint16_t trait) { return (traits & trait) != 0; };
  if (!has(kCode) || has(kAwaitsWork) || has(kAsyncMain)) return Activity::idle;
  if (has(kTaskWait)) return Activity::task_wait;
  if (has(kLockWait)) return Activity::lock_wait;
  if (has(kSpinWait) && !has(kOtherWait)) return Activity::spin_wait;
  if (has(kPolling)) return Activity::polling;
  return has(kRuntimeLibrary) && !has(kFramework) ? Activity::in_runtime : Activity::other;
}

bool ActivityClassifier::on_pool_thread(StackId node) const {
  return (node_traits_[node] & kPoolThread) != 0;
}

bool ActivityClassifier::seeks_work(StackId node) const {
  return (node_traits_[node] & kSeeksWork) != 0 && activity(node) == Activity::idle;
}

bool ActivityClassifier::is_idle_fragment(StackId node) const {
  return activity(node) == Activity::idle ||
         (node_traits_[node] & (kServiceLoop | kUser | kPackage)) == kServiceLoop;
}

}  // namespace hotprobe::analysis
