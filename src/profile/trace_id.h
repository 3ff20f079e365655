// Trace ids as tracing systems show them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotprobe::profile {

// The lower 64 bits, which are all that some systems keep. It takes 32 or 16 hex digits, also as a UUID, a
// traceparent, Jaeger's or X-Ray's header, and Datadog's decimal number. Sixteen digits are hex.
std::optional<uint64_t> parse_trace_number(std::string_view text);

}  // namespace hotprobe::profile
