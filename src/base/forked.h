// For helper processes that we fork, and that must do their work even if we are killed or stopped.
#pragma once

#include <vector>

#include "base/fd.h"

namespace hotprobe {

// Neither end is inherited by a program that we start.
Result<std::pair<Fd, Fd>> socket_pair();

void close_all_but(const std::vector<int>& kept);

// Signals meant for hotprobe, from a terminal or by name, reach a helper too. After this only SIGKILL has an
// effect on it.
void withstand_signals();

}  // namespace hotprobe
