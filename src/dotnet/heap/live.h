// Takes a heap graph from a running process.
#pragma once

#include <functional>

#include "dotnet/heap/graph.h"
#include "dotnet/ipc/process.h"

namespace hotprobe::dotnet::heap {

enum class Route : uint8_t { automatic, runtime, mono };

struct LiveOptions {
  Route route = Route::automatic;
  std::optional<uint32_t> buffer_mb;  // by default, as much as the format and the memory limit allow
  bool force = false;                 // whatever the memory limit
  int64_t patience_ns = 0;            // for the collection, and then for each piece of the dump
  std::function<bool()> cancelled;
  std::function<void(int64_t objects)> progress;
};

// The runtime stops every thread for a full collection and a walk of its heap.
Result<Graph> take_heap(ipc::Endpoint& endpoint, const ipc::ProcessInfo& process, const LiveOptions& options);

}  // namespace hotprobe::dotnet::heap
