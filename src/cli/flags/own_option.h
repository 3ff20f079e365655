#pragma once

#include "cli/usage/command_line.h"

namespace hotprobe::cli {

inline void add_own_option(Command& command, std::vector<std::string>& patterns) {
  command.option("--own", "PATTERN", patterns,
                 "Your code is only this: a namespace, assembly or folder, such as 'Shop.*' or app/");
}

}  // namespace hotprobe::cli
