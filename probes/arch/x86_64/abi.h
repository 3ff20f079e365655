// How the kernel, the C libraries and CoreCLR lay out memory on x86-64.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotprobe::probe {

constexpr uint64_t kPageBytes = 4096;

// The calling thread's. glibc and musl both keep it just above the thread's stack.
inline const uint64_t* thread_descriptor() {
  return static_cast<const uint64_t*>(__builtin_thread_pointer());
}
// In that descriptor, under glibc and musl alike.
constexpr size_t kCanaryWord = 5;

// A frame of the runtime saves six registers, of which rbp is the last.
constexpr size_t kFpAmongSavedRegisters = 5;
// In a helper's frame, the words from its thread to those registers.
constexpr size_t kFromThreadToSavedRegisters = 4;

}  // namespace hotprobe::probe
