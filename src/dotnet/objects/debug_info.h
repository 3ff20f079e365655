// The JIT's map from native to IL offsets, after dotnet/runtime's docs/design/datacontracts/DebugInfo.md.
#pragma once

#include <string_view>
#include <vector>

#include "dotnet/code/code_map.h"

namespace hotprobe::dotnet::objects {

// Empty if the bytes are no such map for code of that size.
std::vector<IlMapEntry> decode_il_map(std::string_view debug_info, int major, uint32_t code_bytes);

}  // namespace hotprobe::dotnet::objects
