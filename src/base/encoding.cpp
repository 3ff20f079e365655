#include "base/encoding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace hotprobe {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  out.reserve((bytes.size() + 2) / 3 * 4);
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t size = std::min<size_t>(3, bytes.size() - at);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < size ? static_cast<uint8_t>(bytes[at + i]) : 0);
    for (size_t i = 0; i < 4; ++i) out += i <= size ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return out;
}

std::string json_string(std::string_view text) {
  const auto is_printable = [](unsigned unit) { return unit >= 0x20 && unit < 0x7F; };
  const auto is_syntax = [](unsigned unit) { return unit == '"' || unit == '\\'; };
  std::string quoted = "\"";
  if (std::ranges::all_of(text, [&](uint8_t byte) { return is_printable(byte) && !is_syntax(byte); }))
    return quoted.append(text) + '"';
  for (const char16_t unit : utf16_from_utf8(text)) {
    if (is_syntax(unit)) quoted += '\\';
    if (is_printable(unit)) {
      quoted += static_cast<char>(unit);
    } else {
      quoted += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
    }
  }
  return quoted + '"';
}

}  // namespace hotprobe
