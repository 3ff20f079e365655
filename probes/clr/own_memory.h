// Reads of memory that another thread can unmap at any moment. The kernel makes the copy, so a bad address
// gives a short count and not a fault. For the probe's thread.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotprobe::probe::own_memory {

size_t read(uint64_t address, void* bytes, size_t size);

// 0 if it cannot be read.
template <typename T = uint64_t>
T value_at(uint64_t address) {
  T value{};
  return read(address, &value, sizeof value) == sizeof value ? value : T{};
}

void close();

}  // namespace hotprobe::probe::own_memory
