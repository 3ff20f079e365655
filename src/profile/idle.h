#pragma once

#include <string_view>

namespace hotprobe::profile {

// The only frame of a worker that waits for a request.
constexpr std::string_view kIdleName = "[idle]";

}  // namespace hotprobe::profile
