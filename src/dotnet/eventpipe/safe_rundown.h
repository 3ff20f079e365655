// A rundown that lists compiled methods while a collectible assembly is being unloaded can crash the runtime,
// whichever tool asks for it. docs/safety.md has the measurements.
#pragma once

#include <functional>

#include "dotnet/ipc/endpoint.h"
#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::eventpipe {

// Modules, assemblies and ReadyToRun methods. A runtime before .NET 9 then gives no rundown at all.
constexpr uint64_t kRundownWithoutJit = 0x128;

struct SafeRundown {
  uint64_t keywords = ipc::kDefaultRundown;
  std::string warning;  // what is lost, if the keywords are not the default
};

// Watches the loader for a third of a second, and from .NET 9 also lists the assemblies. `meanwhile` is
// called ten times a second, for work that cannot wait that long.
Result<SafeRundown> safe_rundown(ipc::Endpoint& endpoint, const std::function<void()>& meanwhile = {});

}  // namespace hotprobe::dotnet::eventpipe
