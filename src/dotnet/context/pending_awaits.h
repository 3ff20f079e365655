#pragma once

#include "dotnet/context/awaiters.h"
#include "profile/waits.h"

namespace hotprobe::dotnet::context {

// All async methods that wait, grouped by their chain of awaiters. A collection during the search can hide a
// few or double them. With `counts_exactly`, a search that was quick is repeated until one has met none.
Result<profile::Waits> find_pending_awaits(objects::Clr& clr, const target::Process& process,
                                           pdb::FindPdb find_pdb, profile::RecordingBuilder& builder,
                                           bool counts_exactly, const std::function<bool()>& should_stop);

}  // namespace hotprobe::dotnet::context
