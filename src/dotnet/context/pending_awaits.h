#pragma once

#include "dotnet/context/awaiters.h"
#include "profile/waits.h"

namespace hotprobe::dotnet::context {

// All async methods that wait, grouped by their chain of awaiters.
Result<profile::Waits> find_pending_awaits(objects::Clr& clr, const target::Process& process,
                                           pdb::FindPdb find_pdb, profile::RecordingBuilder& builder,
                                           const std::function<bool()>& should_stop);

}  // namespace hotprobe::dotnet::context
