// PHP is read through /proc.

#include "reach/php_heap.h"

namespace hotprobe::reach {

Result<std::optional<NamedHeap>> take_php_heap(const Target& /*target*/, const HeapRequest& /*request*/,
                                               const Listener<HeapRequest>& /*answer*/,
                                               dotnet::heap::Pause& /*pause*/) {
  return std::nullopt;
}

}  // namespace hotprobe::reach
