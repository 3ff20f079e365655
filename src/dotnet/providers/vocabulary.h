// The names that dotnet-trace gives to the runtime's keywords, to levels, and to sets of providers.
#pragma once

#include <string_view>
#include <vector>

#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::providers {

using eventpipe::kClrProvider;
constexpr uint32_t kMaxVerbose = 5;

// All three ignore case. A failure lists the names that there are.
Result<uint64_t> clr_keyword_named(std::string_view name);
// Also from a number, which may be above kMaxVerbose.
Result<uint32_t> level_named(std::string_view name);
Result<std::vector<ipc::Provider>> profile_named(std::string_view name);

}  // namespace hotprobe::dotnet::providers
