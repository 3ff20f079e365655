// struct _zend_mm_heap is in no header, so it is recognised by its content.
#include "php/heap_usage.h"

namespace hotprobe::php {
namespace {

constexpr uint64_t kHeapSize = 16, kHeapPeak = 24;
constexpr uint64_t kLargestHeap = uint64_t{1} << 40;

}  // namespace

std::optional<runtime::HeapUsage> HeapPlace::usage_in(std::string_view bytes) const {
  if (bytes.size() < figures().size || field(bytes, kHeapPeak) > kLargestHeap ||
      field(bytes, kHeapSize) > kLargestHeap)
    return std::nullopt;
  const uint64_t limit = field(bytes, taken_offset + 2 * sizeof(uint64_t));
  return runtime::HeapUsage{field(bytes, kHeapSize), field(bytes, kHeapPeak),
                            limit < kLargestHeap ? std::optional(limit) : std::nullopt};
}

std::optional<HeapPlace> find_heap(Snapshot& snapshot, const Layout& layout, const Globals& globals) {
  constexpr uint64_t kHeapInFirstChunk = 64, kAfterFreeLists = 272, kReadBytes = 384;
  // The stack lies in a chunk, and each chunk begins with the address of its heap.
  const uint64_t stack = snapshot.word(globals.executor + layout.executor_stack).value_or(0);
  const uint64_t address = snapshot.word(stack / kHeapChunkBytes * kHeapChunkBytes).value_or(0);
  const std::string_view heap =
      address % kHeapChunkBytes == kHeapInFirstChunk ? snapshot.bytes(address, kReadBytes) : "";
  // After the lists come what it has taken, the peak of that and the limit. Builds differ in what lies
  // between those and the list of huge blocks, which stands before its first chunk.
  std::optional<uint64_t> taken_offset;
  for (size_t at = kAfterFreeLists; at < heap.size(); at += sizeof(uint64_t)) {
    const uint64_t word = field(heap, at);
    if (!taken_offset && word >= kHeapChunkBytes && word <= kLargestHeap)
      taken_offset = at;
    else if (taken_offset && word == address - kHeapInFirstChunk)
      return HeapPlace{address, *taken_offset, at - sizeof(uint64_t)};
  }
  return std::nullopt;
}

std::optional<runtime::HeapUsage> read_heap_usage(Snapshot& snapshot, const Layout& layout,
                                                  const Globals& globals) {
  const std::optional<HeapPlace> heap = find_heap(snapshot, layout, globals);
  return heap ? heap->usage_in(snapshot.bytes(heap->address, heap->figures().size)) : std::nullopt;
}

}  // namespace hotprobe::php
