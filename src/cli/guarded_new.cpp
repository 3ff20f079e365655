// The program's operator new. The standard library's other forms call these.
#include <cstdlib>

#include "target/memory_guard.h"

void* operator new(size_t bytes) {
  hotprobe::target::guard_allocation(bytes);
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
