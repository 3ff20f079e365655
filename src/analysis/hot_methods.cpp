#include "analysis/hot_methods.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/activity.h"

namespace hotprobe::analysis {

using namespace profile;

std::vector<HotMethod> hot_methods(const CallTree& tree, const NodeTallies& tallies) {
  struct Sums {
    Tally self, total, as_user_leaf;
    StackId counted_for = kEmptyStack;
    bool is_user = false;
  };
  std::vector<Sums> sums(tree.frames().size());
  for (FrameId id = 0; id < sums.size(); ++id)
    sums[id].is_user = is_user_frame(tree.frames()[id], tree.rules());

  std::vector<HotMethod> rows;
  for (StackId node = 0; node < tallies.size(); ++node) {
    const Tally& tally = tallies[node];
    if (tally == Tally{}) continue;
    if (node == kEmptyStack) {
      rows.push_back({.frame = {.function = "[no stack]"}, .self = tally, .total = tally});
      continue;
    }
    sums[tree.nodes()[node].frame].self += tally;
    bool below_user_code = true;
    for (StackId at = node; at != kEmptyStack; at = tree.nodes()[at].caller) {
      Sums& method = sums[tree.nodes()[at].frame];
      if (std::exchange(method.counted_for, node) != node) method.total += tally;
      if (method.is_user && std::exchange(below_user_code, false)) method.as_user_leaf += tally;
    }
  }
  for (FrameId id = 0; id < sums.size(); ++id) {
    const Sums& method = sums[id];
    if (method.total != Tally{})
      rows.push_back({tree.frames()[id], method.self, method.total, method.as_user_leaf});
  }
  std::ranges::sort(rows, [](const HotMethod& a, const HotMethod& b) {
    return std::tie(b.self.weight, b.total.weight, a.frame.class_name, a.frame.function, a.frame.line) <
           std::tie(a.self.weight, a.total.weight, b.frame.class_name, b.frame.function, b.frame.line);
  });
  return rows;
}

}  // namespace hotprobe::analysis
