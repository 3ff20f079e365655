#pragma once

#include <algorithm>
#include <string_view>

namespace hotprobe {

// Removes and returns the next line of a file that a user saved. It may end in LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

}  // namespace hotprobe
