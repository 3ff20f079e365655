// The single objects that keep much of a heap alive. A table of types cannot show them, as they are small
// themselves, nor a table of roots, as many roots reach the services of an application.
#pragma once

#include "heap/dominators.h"

namespace hotprobe::heap {

struct Holder {
  Type type;
  int64_t retained = 0;
  std::string collection;  // the type through which it holds the most, if that is a collection; else empty
};

// Those that retain a twentieth of the heap or more, the largest first. `retained` is by the tree's numbers.
std::vector<Holder> find_holders(const Graph& graph, const DominatorTree& tree,
                                 std::span<const uint64_t> retained);

}  // namespace hotprobe::heap
