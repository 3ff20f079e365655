#pragma once

#include "agent/config.h"

namespace hotprobe::agent {

// Returns after SIGTERM, SIGINT or SIGHUP, once it has let every target go.
Result<> run_agent(const Config& config);

}  // namespace hotprobe::agent
