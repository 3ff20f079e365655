// How the kernel, the C libraries and CoreCLR lay out memory on x86-64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hotprobe::probe {

constexpr uint64_t kPageBytes = 4096;

// The calling thread's descriptor. glibc and musl both keep it just above the thread's stack.
inline uint64_t thread_pointer() {
  return reinterpret_cast<uint64_t>(__builtin_thread_pointer());
}

// A descriptor begins with its own address, and has the same stack canary as every other.
constexpr size_t kDescriptorWords = 6;
inline bool is_in_descriptor(std::span<const uint64_t, kDescriptorWords> words, uint64_t address,
                             uint32_t /*thread*/) {
  return words[0] == address && words[5] == reinterpret_cast<const uint64_t*>(thread_pointer())[5];
}

constexpr bool kHasLocalsAboveRecord = false;

// A stub saves six registers, of which rbp is the last.
constexpr size_t kFpAmongSavedRegisters = 5;
// In a helper's frame, the words from its thread to its rbp.
constexpr size_t kFromThreadToFp = 9;

}  // namespace hotprobe::probe
