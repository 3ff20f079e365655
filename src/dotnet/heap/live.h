// Takes a heap graph from a running process.
#pragma once

#include <functional>

#include "dotnet/heap/types.h"
#include "dotnet/ipc/process.h"

namespace hotprobe::dotnet::heap {

enum class Route : uint8_t { automatic, runtime, mono };

struct LiveOptions {
  Route route = Route::automatic;
  std::optional<uint32_t> buffer_mb;  // by default, as much as the format and the memory limit allow
  bool force = false;                 // whatever the memory limit, other dumps and collectible assemblies
  int64_t timeout_ns = 0;             // for the collection, and then for each piece of the dump
  std::function<bool()> cancelled;
  std::function<void(int64_t objects)> progress;
  std::function<void(std::string_view)> notice;  // may be called from another thread
};

struct Pause {
  int64_t duration_ns = 0;  // at most, of all that the dump caused; 0 if there was none
  bool goes_on = false;     // we gave up waiting for its end, and the duration is that until then
};

// The runtime stops every thread for a full collection and a walk of its heap. That cannot be called off, so
// even after a time-out or a cancellation this waits for its end. `pause` is set whatever the result.
Result<Graph> take_heap(ipc::Endpoint& endpoint, const ipc::ProcessInfo& process, const LiveOptions& options,
                        Pause& pause);

}  // namespace hotprobe::dotnet::heap
