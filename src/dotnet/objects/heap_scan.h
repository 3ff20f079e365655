// Finds the objects of some types without a pause, by looking for the addresses of their types.
#pragma once

#include <functional>

#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::objects {

// Whether objects lie in that mapping.
bool is_heap_mapping(const Clr& clr, const target::Mapping& mapping, bool has_segments);
// Else its heap is one range.
bool has_heap_segments(const Clr& clr, std::span<const target::Mapping> maps);

struct HeapScan {
  // Among them are dead objects, and the copies that a collection has left behind.
  std::vector<uint64_t> addresses;
  bool is_complete = true;
  uint64_t stopped_at = 0;  // where a later scan can go on; 0 if it came to the end
};

// `should_stop` is asked after each block.
constexpr uint64_t kScanBlockBytes = 256 << 10;
Result<HeapScan> scan_heap(Clr& clr, const target::Process& process,
                           const std::function<bool(const Type&)>& is_wanted,
                           const std::function<bool()>& should_stop, uint64_t from = 0);

}  // namespace hotprobe::dotnet::objects
