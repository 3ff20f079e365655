#pragma once

#include "device/runtime_side.h"

namespace hotprobe::device {

enum class RelayEnd : uint8_t { runtime_closed, tool_closed, stopped };

// Sends `request` to the runtime, and then copies both ways. It reads no more from one side until the other
// has taken what it holds, so a slow reader slows the writer and costs no memory.
//
// `carry_on` gets each piece that the runtime sends, and an empty one ten times a second when nothing moves.
Result<RelayEnd> relay(const Fd& tool, RuntimeConnection& runtime, std::string_view request,
                       const std::function<bool(std::string_view)>& carry_on);

}  // namespace hotprobe::device
