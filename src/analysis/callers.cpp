#include "analysis/callers.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

struct Branch {
  Caller row;
  std::vector<std::pair<StackId, Tally>> onward;  // the callers of its places in the tree
};

// The lightest first.
std::vector<Branch> branches_of(const CallTree& tree, std::span<const std::pair<StackId, Tally>> places,
                                uint32_t depth) {
  std::map<FrameId, Branch> by_frame;
  for (const auto& [node, tally] : places) {
    const auto [caller, frame] = tree.nodes()[node];
    Branch& branch = by_frame.try_emplace(frame, Branch{{frame, depth}}).first->second;
    branch.row.tally += tally;
    if (caller != kEmptyStack) branch.onward.emplace_back(caller, tally);
  }
  std::vector<Branch> branches;
  branches.reserve(by_frame.size());
  for (auto& [frame, branch] : by_frame) branches.push_back(std::move(branch));
  std::ranges::stable_sort(branches, {}, [](const Branch& branch) { return branch.row.tally.weight; });
  return branches;
}

}  // namespace

std::vector<bool> methods_named(const CallTree& tree, std::string_view name) {
  const bool is_exact =
      std::ranges::any_of(tree.frames(), [&](const Frame& frame) { return frame.name() == name; });
  std::vector<bool> chosen;
  chosen.reserve(tree.frames().size());
  for (const Frame& frame : tree.frames())
    chosen.push_back(is_exact ? frame.name() == name : to_lower(frame.name()).contains(to_lower(name)));
  return chosen;
}

std::vector<Caller> callers_of(const CallTree& tree, const NodeTallies& tallies,
                               const std::vector<bool>& chosen, double least_share) {
  std::vector<StackId> outermost(tree.nodes().size(), kEmptyStack);
  std::map<StackId, Tally> calls;
  double all = 0;
  for (StackId node = 1; node < tallies.size(); ++node) {
    const auto [caller, frame] = tree.nodes()[node];
    outermost[node] = outermost[caller] == kEmptyStack && chosen[frame] ? node : outermost[caller];
    if (outermost[node] == kEmptyStack || tallies[node].weight == 0) continue;
    calls[outermost[node]] += tallies[node];
    all += static_cast<double>(tallies[node].weight);
  }

  std::vector<Caller> rows;
  const std::vector<std::pair<StackId, Tally>> places(calls.begin(), calls.end());
  for (std::vector<Branch> pending = branches_of(tree, places, 0); !pending.empty();) {
    const Branch branch = std::move(pending.back());
    pending.pop_back();
    if (static_cast<double>(branch.row.tally.weight) < least_share * all) continue;
    rows.push_back(branch.row);
    std::ranges::move(branches_of(tree, branch.onward, branch.row.depth + 1), std::back_inserter(pending));
  }
  return rows;
}

}  // namespace hotprobe::analysis
