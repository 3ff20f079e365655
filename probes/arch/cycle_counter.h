// For the PHP extension, which is built without CMake and on any CPU.
#pragma once

#ifdef __x86_64__
#include "arch/x86_64/cycle_counter.h"
#else
#include <cstdint>

namespace hotprobe::extension {

// The clock is then never calibrated, and always asks the system.
inline uint64_t read_cycles() {
  return 0;
}

}  // namespace hotprobe::extension
#endif
