#include "analysis/hot_stacks.h"

#include <algorithm>
#include <tuple>

#include "analysis/activity.h"
#include "base/clock.h"
#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

// Wall samples of a thread follow one another without a gap, unless some were lost.
constexpr int64_t kLongestGapNs = kSecond;

// Orders two stacks of one depth by where they part, so that a ranking does not depend on their numbers.
bool is_named_first(const CallTree& tree, StackId a, StackId b) {
  const std::vector<Stack>& nodes = tree.nodes();
  while (nodes[a].caller != nodes[b].caller) {
    a = nodes[a].caller;
    b = nodes[b].caller;
  }
  const auto key = [&](StackId node) {
    const Frame& frame = tree.leaf(node);
    return std::tuple(frame.name(), frame.module, nodes[node].frame);
  };
  return key(a) < key(b);
}

}  // namespace

ThreadState HotStack::usual_state() const {
  if (running_ns + runnable_ns <= total_ns / 2) return ThreadState::waiting;
  return runnable_ns > running_ns ? ThreadState::runnable : ThreadState::running;
}

void HotStackFinder::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes) {
  if (unit_of(chunk, event_) != Unit::nanoseconds) return;
  std::vector<Follower*> followers(chunk.threads.size());
  for (const Sample& sample : chunk.samples) {
    if (sample.event != event_ || sample.thread == kNoThread) continue;
    Follower*& follower = followers[sample.thread];
    if (follower == nullptr) follower = &threads_[chunk.threads[sample.thread].id];
    if (const std::string& request = chunk.outermost(sample.context).span_id; request != follower->request) {
      leave(*follower, 0, fragments_);
      follower->request = request;
    }
    follow(*follower, tree, nodes[sample.stack], sample);
  }
  for (const Thread& thread : chunk.threads) {
    if (const auto found = threads_.find(thread.id); thread.ended && found != threads_.end()) {
      leave(found->second, 0, fragments_);
      threads_.erase(found);
    }
  }
}

void HotStackFinder::follow(Follower& thread, const CallTree& tree, StackId node, const Sample& sample) {
  if (event_ == Event::wall && sample.time_ns - thread.seen_until_ns > kLongestGapNs) {
    leave(thread, 0, fragments_);
  }
  thread.seen_until_ns = sample.time_ns + sample.weight;

  const uint32_t depth = tree.depth(node);
  uint32_t kept = depth;
  for (StackId at = node; kept > 0 && (kept > thread.stays.size() || thread.stays[kept - 1].node != at);
       --kept) {
    at = tree.nodes()[at].caller;
  }
  leave(thread, kept, fragments_);
  thread.stays.resize(depth);
  for (uint32_t level = depth; level > kept; --level, node = tree.nodes()[node].caller) {
    thread.stays[level - 1] = {.node = node, .start = thread.clock};
  }

  thread.clock.total_ns += sample.weight;
  thread.clock.samples += sample.count;
  if (sample.state == ThreadState::running) thread.clock.running_ns += sample.weight;
  if (sample.state == ThreadState::runnable) thread.clock.runnable_ns += sample.weight;
}

void HotStackFinder::leave(Follower& thread, size_t kept_frames, Fragments& fragments) {
  while (thread.stays.size() > kept_frames) {
    const Stay stay = thread.stays.back();
    thread.stays.pop_back();
    if (thread.clock.samples - stay.start.samples < 2) continue;

    const int64_t duration_ns = thread.clock.total_ns - stay.start.total_ns;
    Fragment& fragment = fragments[stay.node];
    HotStack& totals = fragment.totals;
    ++totals.stays;
    totals.total_ns += duration_ns;
    totals.own_ns += duration_ns - stay.deeper_ns;
    totals.running_ns += thread.clock.running_ns - stay.start.running_ns;
    totals.runnable_ns += thread.clock.runnable_ns - stay.start.runnable_ns;
    totals.longest_ns = std::max(totals.longest_ns, duration_ns);
    if (thread.counted_in.insert(stay.node).second) ++totals.threads;
    if (duration_ns > stay.longest_deeper_ns) fragment.outlasted_deeper = true;

    if (thread.stays.empty()) continue;
    Stay& caller = thread.stays.back();
    caller.deeper_ns += duration_ns;
    caller.longest_deeper_ns = std::max(caller.longest_deeper_ns, duration_ns);
  }
}

std::vector<HotStack> HotStackFinder::ranked(const CallTree& tree, bool include_idle) const {
  Fragments fragments = fragments_;
  for (const auto& [id, living] : threads_) {
    Follower thread = living;
    leave(thread, 0, fragments);
  }

  ActivityClassifier classifier;
  classifier.update(tree);
  std::vector<HotStack> rows;
  for (const auto& [node, fragment] : fragments) {
    if (!fragment.outlasted_deeper) continue;
    HotStack row = fragment.totals;
    row.stack = node;
    row.size = tree.depth(node);
    row.idle = classifier.is_idle_fragment(node);
    if (include_idle || !row.idle) rows.push_back(row);
  }
  std::ranges::sort(rows, [&](const HotStack& a, const HotStack& b) {
    const auto order = std::tie(a.own_ns, a.longest_ns, a.size) <=> std::tie(b.own_ns, b.longest_ns, b.size);
    return order != 0 ? order > 0 : is_named_first(tree, a.stack, b.stack);
  });
  return rows;
}

std::vector<HotStack> hot_stacks(const Recording& recording, FrameRules rules,
                                 const HotStackOptions& options) {
  const bool has_wall =
      std::ranges::find(recording.samples, Event::wall, &Sample::event) != recording.samples.end();
  CallTree tree(rules);
  const std::vector<StackId> nodes = tree.add(recording);
  HotStackFinder finder(options.event.value_or(has_wall ? Event::wall : Event::cpu));
  finder.add(recording, tree, nodes);

  std::vector<StackId> stack_of_node(tree.nodes().size());
  for (StackId stack = 0; stack < nodes.size(); ++stack) stack_of_node[nodes[stack]] = stack;
  std::vector<HotStack> rows = finder.ranked(tree, options.include_idle);
  for (HotStack& row : rows) row.stack = stack_of_node[row.stack];
  return rows;
}

}  // namespace hotprobe::analysis
