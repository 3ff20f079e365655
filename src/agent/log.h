#pragma once

#include <cstdio>

#include "base/system_clock.h"
#include "base/text.h"

namespace hotprobe::agent {

// One line on stderr, from any thread. Foreign text in it is escaped.
inline void log_line(std::string_view text) {
  std::fputs(fmt::format("{} {}\n", format_iso8601(system_time_ns()), printable(text)).c_str(), stderr);
}

inline std::string with_fix(const Error& error) {
  return error.fix.empty() ? error.message : error.message + ". Fix: " + error.fix;
}

}  // namespace hotprobe::agent
