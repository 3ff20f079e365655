#pragma once

#include "base/text.h"

namespace hotprobe {

// A target's command as it fits into one line of a message.
inline std::string short_command(std::string_view command) {
  constexpr size_t kMostBytes = 60;
  return printable(valid_utf8(command.substr(0, kMostBytes))) + (command.size() > kMostBytes ? "…" : "");
}

}  // namespace hotprobe
