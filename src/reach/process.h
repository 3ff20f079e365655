// A target as a process of this machine.
#pragma once

#include "capture/capture.h"
#include "capture/launch.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct LocalProcess {
  std::optional<capture::Launch> launch;  // for `-- COMMAND`
  runtime::Subject subject;
};

// Starts the command, if there is one.
Result<LocalProcess> find_process(const Target& target);

// Fails if a capture could not confirm, in its last chunk, that the process is as it was.
Result<> check_left_clean(const profile::Recording& last);

}  // namespace hotprobe::reach
