// The bytes of an event's fields.
#pragma once

#include <string>

#include "base/bytes.h"

namespace hotprobe::payload {

template <typename... Values>
std::string packed(const Values&... values) {
  std::string out;
  (append_raw(out, values), ...);
  return out;
}

// ASCII as UTF-16, with its closing zero.
inline std::string wide(std::string_view text) {
  std::string out;
  for (const char c : text) append_raw(out, static_cast<char16_t>(c));
  return out + packed(char16_t{0});
}

}  // namespace hotprobe::payload
