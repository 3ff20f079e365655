#pragma once

#include "analysis/call_tree.h"

namespace hotprobe::analysis {

struct Tally {
  int64_t weight = 0;
  uint64_t samples = 0;

  Tally& operator+=(const Tally& other) {
    weight += other.weight;
    samples += other.samples;
    return *this;
  }
  bool operator==(const Tally&) const = default;
};

// The samples of one event, by node of a CallTree.
using NodeTallies = std::vector<Tally>;

struct HotMethod {
  profile::Frame frame;
  Tally self;
  Tally total;         // a sample counts once, however often the method is on its stack
  Tally as_user_leaf;  // the samples in which it is the deepest of the user's own methods
};

// By self weight, then by total weight, then by name.
std::vector<HotMethod> hot_methods(const CallTree& tree, const NodeTallies& tallies);

}  // namespace hotprobe::analysis
