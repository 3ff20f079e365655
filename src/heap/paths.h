// Why objects are alive: the shortest way from a root to each, grouped by the types on the way.
#pragma once

#include "base/result.h"
#include "heap/graph.h"

namespace hotprobe::heap {

struct Path {
  struct Step {
    Type type;
    bool repeats = false;   // as the links of a list do
    bool internal = false;  // inside a framework, between steps that tell more
  };
  std::vector<Step> steps;  // from the root to the object; the middle of a very long one is a step "…"
  int64_t count = 0;
  int64_t bytes = 0;
};

struct Paths {
  std::vector<std::string> types;  // that matched
  std::vector<Path> paths;         // the most objects first
  int64_t unreachable = 0;
};

// `wanted` is a type's full name; else its name without the namespace, or else any part, in any case.
Result<Paths> find_paths(const Graph& graph, std::string_view wanted);

}  // namespace hotprobe::heap
