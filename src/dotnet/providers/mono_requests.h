// Sessions on MonoVM's own provider.
#pragma once

#include "dotnet/ipc/process.h"
#include "dotnet/ipc/tracing.h"
#include "dotnet/mono/provider.h"

namespace hotprobe::dotnet::providers {

std::vector<ipc::Provider> providers_of(const mono::Profile& profile);

// What a MonoVM app needs for these providers to say anything. Empty if they ask nothing special of it.
std::string mono_advice(const std::vector<ipc::Provider>& providers, const ipc::ProcessInfo& info);

}  // namespace hotprobe::dotnet::providers
