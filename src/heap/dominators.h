#pragma once

#include "heap/graph.h"

namespace hotprobe::heap {

// The nodes that the root reaches, numbered so that each comes after the one that alone keeps it alive.
struct DominatorTree {
  std::vector<NodeId> node;         // by number; 0 is the root
  std::vector<uint32_t> dominator;  // by number, a number
};

DominatorTree find_dominators(const Graph& graph);

}  // namespace hotprobe::heap
