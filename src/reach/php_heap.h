#pragma once

#include "reach/heap.h"

namespace hotprobe::reach {

struct NamedHeap {
  heap::Graph graph;
  std::string subject;
  std::string program;
  int32_t pid = 0;
};

// Nothing, before any answer, if the target is no local process that runs PHP.
Result<std::optional<NamedHeap>> take_php_heap(const Target& target, const HeapRequest& request,
                                               const Listener<HeapRequest>& answer,
                                               dotnet::heap::Pause& pause);

}  // namespace hotprobe::reach
