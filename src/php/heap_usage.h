#pragma once

#include "php/detect.h"
#include "php/layout.h"
#include "php/memory.h"
#include "runtime/dump.h"

namespace hotprobe::php {

constexpr uint64_t kHeapChunkBytes = 2 << 20;

// The allocator of one thread. It stays where it is from request to request.
struct HeapPlace {
  uint64_t address = 0;
  uint64_t taken_offset = 0;  // of what it has taken from the system: after the free lists, before the limit
  uint64_t huge_list_offset = 0;

  Range figures() const { return {address, taken_offset + 3 * sizeof(uint64_t)}; }
  // As memory_get_usage and its kin tell it. Nothing unless `bytes` are those of figures().
  std::optional<runtime::HeapUsage> usage_in(std::string_view bytes) const;
};

// Nothing before the first request, or with USE_ZEND_ALLOC=0.
std::optional<HeapPlace> find_heap(Snapshot& snapshot, const Layout& layout, const Globals& globals);

std::optional<runtime::HeapUsage> read_heap_usage(Snapshot& snapshot, const Layout& layout,
                                                  const Globals& globals);

}  // namespace hotprobe::php
