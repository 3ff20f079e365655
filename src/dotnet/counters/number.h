#pragma once

#include <optional>
#include <string_view>

namespace hotprobe::dotnet::counters {

// A finite number as Double.ToString() writes it, in any culture.
std::optional<double> parse_in_any_culture(std::string_view text);

}  // namespace hotprobe::dotnet::counters
