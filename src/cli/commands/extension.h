#pragma once

#include "cli/usage/command_line.h"

namespace hotprobe::cli {

void add_extension_command(CommandLine& command_line);

}  // namespace hotprobe::cli
