// pod/NAME, deploy/NAME and --selector, for every command that takes a running process.
#pragma once

#include <functional>

#include "cli/usage/command_line.h"

namespace hotprobe::cli {

// Call it once all commands are added. `run` takes a whole command line.
void add_pod_targets(CommandLine& command_line, const std::function<Result<>(std::vector<std::string>)>& run);

// The commands that those run on a node.
void add_node_commands(CommandLine& command_line);

}  // namespace hotprobe::cli
