#pragma once

#include "base/text.h"

namespace hotprobe {

// A target's command as it fits into one line of a message.
inline std::string short_command(std::string_view command) {
  constexpr size_t kMaxBytes = 60;
  return printable(valid_utf8(command.substr(0, kMaxBytes))) + (command.size() > kMaxBytes ? "…" : "");
}

}  // namespace hotprobe
