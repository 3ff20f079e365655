// Each command has its own file, named after it.
#pragma once

#include "cli/command_line.h"

namespace hotprobe::cli {}  // namespace hotprobe::cli
