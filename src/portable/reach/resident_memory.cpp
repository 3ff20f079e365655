// It is read through /proc.

#include "reach/resident_memory.h"

namespace hotprobe::reach {

std::optional<profile::ResidentMemory> resident_memory_of(const Target& /*target*/) {
  return std::nullopt;
}

}  // namespace hotprobe::reach
