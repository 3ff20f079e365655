// The settings of a capture as people write them, on a command line or in the agent's file.
#pragma once

#include "base/result.h"
#include "runtime/options.h"

namespace hotprobe::capture {

// "99" or "99hz".
Result<double> parse_rate(std::string_view text, double least_hz, double most_hz);

// "2" or "2%" gives the share 0.02.
Result<double> parse_overhead(std::string_view text);

Result<runtime::EngineChoice> parse_engine(std::string_view text);

// Leaves on only what a list such as "cpu,wall,alloc" names; cpu and wall keep their rates. A failure is a
// usage error.
Result<> choose_events(std::string_view list, runtime::Options& options);

}  // namespace hotprobe::capture
