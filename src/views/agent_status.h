// What `agent status` prints.
#pragma once

#include "runtime/driver.h"

namespace hotprobe::views {

// `text` is the JSON that the agent has written.
Result<> print_agent_status(runtime::Drivers drivers, const std::string& text, bool json);

}  // namespace hotprobe::views
