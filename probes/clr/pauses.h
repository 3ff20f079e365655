// When the runtime is suspended, and so may move objects.
#pragma once

#include <atomic>
#include <cstdint>

namespace hotprobe::probe::pauses {

inline constinit std::atomic<uint64_t> edge_count = 0;

// From the runtime's callbacks.
inline void set(bool is_paused) {
  edge_count = (edge_count | 1) + (is_paused ? 2 : 1);
}

// It grows at each start and end, and is odd in between.
inline uint64_t edges() {
  return edge_count;
}

inline bool none_since(uint64_t edges_before) {
  return edges_before % 2 == 0 && edges() == edges_before;
}

}  // namespace hotprobe::probe::pauses
