#pragma once

#include <cstdint>

namespace hotprobe {

// When memory runs out, Linux is to end this process before any other. Children inherit that.
void be_first_oom_victim();

// From now on, allocations that would add more than this fail, and throw std::bad_alloc. Only on Linux.
void limit_own_growth(uint64_t bytes);

}  // namespace hotprobe
