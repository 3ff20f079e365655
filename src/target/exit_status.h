// How a process has ended that need not be our child.
#pragma once

#include <optional>

#include "target/process.h"

namespace hotprobe::target {

// As from waitpid. Before Linux 6.15 it is known only until the process's parent has reaped it.
std::optional<int> read_exit_status(const Process& process);

// Of the whole machine, since it started.
std::optional<uint64_t> count_oom_kills();

}  // namespace hotprobe::target
