// Who calls a method: the ways to it, as a tree that grows towards the roots of its stacks.
#pragma once

#include "analysis/hot_methods.h"

namespace hotprobe::analysis {

struct Caller {
  profile::FrameId frame = 0;
  uint32_t depth = 0;  // 0 for the method itself
  Tally tally;
};

// The methods with that name, else those whose name holds it in any letter case.
std::vector<bool> methods_named(const CallTree& tree, std::string_view name);

// Depth first, the heaviest first. A sample counts once, for the outermost call of a chosen method. Branches
// lighter than `least_share` of all chosen samples are left out.
std::vector<Caller> callers_of(const CallTree& tree, const NodeTallies& tallies,
                               const std::vector<bool>& chosen, double least_share);

}  // namespace hotprobe::analysis
