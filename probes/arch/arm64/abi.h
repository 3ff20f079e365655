// How the kernel, the C libraries and CoreCLR lay out memory on arm64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hotprobe::probe {

// The smallest. On larger pages, some are only checked more often than they need be.
constexpr uint64_t kPageBytes = 4096;

// Just above the calling thread's descriptor, which glibc and musl both keep just above its stack.
inline uint64_t thread_pointer() {
  return reinterpret_cast<uint64_t>(__builtin_thread_pointer());
}

// In glibc's descriptor, the thread's id comes before the head of its robust mutexes. musl's begins with its
// own address.
constexpr size_t kDescriptorWords = 5;
inline bool is_in_descriptor(std::span<const uint64_t, kDescriptorWords> words, uint64_t address,
                             uint32_t thread) {
  constexpr int64_t kFromListToLock = -32;
  return (static_cast<uint32_t>(words[0]) == thread && static_cast<int64_t>(words[3]) == kFromListToLock) ||
         (words[0] == address && static_cast<uint32_t>(words[4]) == thread);
}

// A method's frame pointer mostly points at the lower end of its frame.
constexpr bool kHasLocalsAboveRecord = true;

// A stub's saved registers begin with a frame record.
constexpr size_t kFpAmongSavedRegisters = 0;
// In a helper's frame, the words from its thread to its x29.
constexpr size_t kFromThreadToFp = 12;

}  // namespace hotprobe::probe
