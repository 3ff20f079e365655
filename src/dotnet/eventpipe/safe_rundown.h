// What may be asked of a runtime that could be unloading an assembly. unload_signs.h has the reasons.
#pragma once

#include <functional>

#include "dotnet/ipc/endpoint.h"
#include "dotnet/ipc/tracing.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::eventpipe {

// Modules, assemblies and ReadyToRun methods. A runtime before .NET 9 then gives no rundown at all.
constexpr uint64_t kRundownWithoutJit = 0x128;

struct SafeRundown {
  uint64_t keywords = ipc::kDefaultRundown;
  std::string warning;  // what is lost, if the keywords are not the default
};

// Watches the loader for a third of a second. From .NET 9 it also lists the assemblies, and sees whether one
// was ever unloaded. `meanwhile` is called ten times a second, for work that cannot wait that long.
Result<SafeRundown> safe_rundown(ipc::Endpoint& endpoint, const std::function<void()>& meanwhile = {});

// Takes a rundown in a session of its own.
Result<> read_rundown(ipc::Endpoint& endpoint, uint64_t keywords, nettrace::Handler& handler,
                      const std::function<void()>& meanwhile = {});

// The same check for a heap walk, which before .NET 9 takes a rundown too. Gives the refusal, if any.
// `listed` gets the events of that rundown.
Result<std::optional<Error>> object_to_heap_walk(ipc::Endpoint& endpoint,
                                                 nettrace::Handler* listed = nullptr);

// Whether these providers make CoreCLR collect and walk its heap.
bool asks_for_heap_walk(const std::vector<ipc::Provider>& providers);

}  // namespace hotprobe::dotnet::eventpipe
