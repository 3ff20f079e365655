#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe {

constexpr size_t npos = std::string_view::npos;

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::string to_lower(std::string_view text);  // ASCII only

// Keeps empty parts, so the result is never empty.
std::vector<std::string_view> split(std::string_view text, char separator);

// Removes and returns the text up to the next separator, which is dropped.
std::string_view take_until(std::string_view& text, char separator);

// Removes and returns the next run of characters that are not white space.
std::string_view take_word(std::string_view& text);

std::string_view base_name(std::string_view path);

// The whole text must be the number.
template <typename T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (status != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// "4096", "500MB", "1.5GiB", in any letter case. As in Kubernetes, K is 1000 and Ki is 1024.
std::optional<uint64_t> parse_size(std::string_view text);

// Invalid sequences and lone surrogates become U+FFFD in all three.
std::string valid_utf8(std::string_view bytes);
std::string utf8_from_utf16(std::u16string_view units);
std::u16string utf16_from_utf8(std::string_view bytes);

// Makes foreign text safe for one line of a terminal: control characters, direction overrides and invalid
// bytes are spelled out as \x1b or \u202e.
std::string printable(std::string_view bytes);

std::string format_bytes(uint64_t bytes);  // "1.5 MiB"
std::string format_count(int64_t count);   // "12,345"

}  // namespace hotprobe
