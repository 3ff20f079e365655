// The settings of a capture as people write them, on a command line or in the agent's file.
#pragma once

#include "base/result.h"
#include "capture/engines.h"

namespace hotprobe::capture {

// "99" or "99hz".
Result<double> parse_rate(std::string_view text, double least_hz, double most_hz);

// "2" or "2%" gives the share 0.02.
Result<double> parse_overhead(std::string_view text);

Result<Engine> parse_engine(std::string_view text);

}  // namespace hotprobe::capture
