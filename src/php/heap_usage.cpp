// struct _zend_mm_heap is in no header, so it is recognised by its content.
#include "php/heap_usage.h"

namespace hotprobe::php {

std::optional<runtime::HeapUsage> read_heap_usage(Snapshot& snapshot, const Layout& layout,
                                                  const Globals& globals) {
  constexpr uint64_t kChunkBytes = 2 << 20, kHeapInFirstChunk = 64;
  constexpr uint64_t kSize = 16, kPeak = 24, kAfterFreeLists = 272, kReadBytes = 320;
  constexpr uint64_t kLargestHeap = uint64_t{1} << 40;
  // The stack lies in a chunk, and each chunk begins with the address of its heap.
  const uint64_t stack = snapshot.word(globals.executor + layout.executor_stack).value_or(0);
  const uint64_t address = snapshot.word(stack / kChunkBytes * kChunkBytes).value_or(0);
  const std::string_view heap =
      address % kChunkBytes == kHeapInFirstChunk ? snapshot.bytes(address, kReadBytes) : "";
  // What it has taken from the system, the peak of that, and the limit follow the lists.
  for (size_t at = kAfterFreeLists; at + 3 * sizeof(uint64_t) <= heap.size(); at += sizeof(uint64_t)) {
    const uint64_t taken = field(heap, at), limit = field(heap, at + 2 * sizeof(uint64_t));
    if (taken < kChunkBytes || taken > kLargestHeap || taken < field(heap, kSize) ||
        taken > field(heap, at + sizeof(uint64_t)))
      continue;
    return runtime::HeapUsage{field(heap, kSize), field(heap, kPeak),
                              limit < kLargestHeap ? std::optional(limit) : std::nullopt};
  }
  return std::nullopt;
}

}  // namespace hotprobe::php
