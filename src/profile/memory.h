// What a recording keeps about the memory of a process, and its machine. Of a pool it is the process that has
// most.
#pragma once

#include <array>

#include "profile/recording.h"

namespace hotprobe::profile {

constexpr std::string_view kResidentCounter = "resident-bytes";
// These two come together, and only under a limit. Without one, the machine's memory comes in their place.
constexpr std::string_view kContainerCounter = "container-memory-bytes";
constexpr std::string_view kContainerLimitCounter = "container-memory-limit-bytes";
constexpr std::string_view kMachineMemoryCounter = "machine-memory-bytes";
// The share of the time since its last value in which the cores that the process may use had nothing to do.
constexpr std::string_view kIdleCoresCounter = "idle-share-of-cores";

enum MemoryPart : uint8_t { kGcHeap, kNativeHeap, kCodePages, kStackPages, kFilePages };
constexpr size_t kMemoryParts = 5;
constexpr std::array<std::string_view, kMemoryParts> kPartCounters{
    "resident-gc-heap-bytes", "resident-native-heap-bytes", "resident-code-bytes", "resident-stack-bytes",
    "resident-file-bytes"};

struct ResidentMemory {
  uint64_t bytes = 0;
  std::vector<uint64_t> parts;              // by MemoryPart; empty if it was not split
  std::optional<uint64_t> container_bytes;  // of all its processes, without the file cache
  std::optional<uint64_t> limit_bytes;
};

// An alloc sample can stand for pages that have become resident. Its kHeapLabel is then one of these.
constexpr const char* kNewNativePages = "native pages";
constexpr const char* kNewGcPages = "GC pages";

}  // namespace hotprobe::profile
