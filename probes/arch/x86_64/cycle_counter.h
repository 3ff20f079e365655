#pragma once

#include <cstdint>

namespace hotprobe::extension {

inline uint64_t read_cycles() {
  return __builtin_ia32_rdtsc();
}

}  // namespace hotprobe::extension
