#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace hotprobe {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";
constexpr char32_t kReplacement = 0xFFFD;

bool is_surrogate(char32_t code) {
  return code >= 0xD800 && code <= 0xDFFF;
}

// Removes one code point, or one byte if the sequence is invalid.
std::optional<char32_t> take_code_point(std::string_view& bytes) {
  const auto lead = static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const size_t extra = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (bytes.size() < extra) return std::nullopt;
  char32_t code = lead & (0x3FU >> extra);
  for (size_t i = 0; i < extra; ++i) {
    const auto next = static_cast<uint8_t>(bytes[i]);
    if ((next & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 4> kSmallest{0, 0x80, 0x800, 0x10000};
  if (code < kSmallest[extra] || code > 0x10FFFF || is_surrogate(code)) return std::nullopt;
  bytes.remove_prefix(extra);
  return code;
}

void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int extra = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : 1;
  out += static_cast<char>((0xFF80U >> extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (text.contains(separator)) parts.push_back(take_until(text, separator));
  parts.push_back(text);
  return parts;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

std::string_view take_word(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; };
  const auto* first = std::ranges::find_if_not(text, is_space);
  const auto* last = std::find_if(first, text.end(), is_space);
  text = {last, text.end()};
  return {first, last};
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::optional<uint64_t> parse_size(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  const size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  std::string_view fraction = std::string_view(lower).substr(0, digits);
  const auto whole = parse_number<uint64_t>(take_until(fraction, '.'));
  const auto parts = fraction.empty() ? 0 : parse_number<uint64_t>(fraction);
  std::string_view unit = trim(std::string_view(lower).substr(digits));
  if (unit.ends_with('b')) unit.remove_suffix(1);
  const bool binary = unit.size() == 2 && unit.ends_with('i');
  if (binary) unit.remove_suffix(1);
  const size_t power = unit.size() > 1 ? unit.npos : std::string_view(" kmgt").find(unit);
  if (!whole || !parts || power == unit.npos) return std::nullopt;
  const double number =
      static_cast<double>(*whole) + static_cast<double>(*parts) / std::pow(10, fraction.size());
  const double bytes = number * std::pow(binary ? 1024 : 1000, power);
  if (bytes >= 1e18) return std::nullopt;
  return static_cast<uint64_t>(std::llround(bytes));
}

std::string valid_utf8(std::string_view bytes) {
  uint8_t bits = 0;
  for (const char byte : bytes) bits |= static_cast<uint8_t>(byte);
  if (bits < 0x80) return std::string(bytes);
  std::string out;
  out.reserve(bytes.size());
  while (!bytes.empty()) append_utf8(out, take_code_point(bytes).value_or(kReplacement));
  return out;
}

std::string utf8_from_utf16(std::u16string_view units) {
  std::string out;
  out.reserve(units.size());
  for (size_t i = 0; i < units.size(); ++i) {
    char32_t code = units[i];
    if ((code & 0xFC00) == 0xD800 && i + 1 < units.size() && (units[i + 1] & 0xFC00) == 0xDC00) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (units[++i] & 0x3FF));
    }
    append_utf8(out, is_surrogate(code) ? kReplacement : code);
  }
  return out;
}

std::u16string utf16_from_utf8(std::string_view bytes) {
  std::u16string out;
  while (!bytes.empty()) {
    const char32_t code = take_code_point(bytes).value_or(kReplacement);
    if (code < 0x10000) {
      out += static_cast<char16_t>(code);
    } else {
      out += static_cast<char16_t>(0xD800 | (code - 0x10000) >> 10);
      out += static_cast<char16_t>(0xDC00 | (code & 0x3FF));
    }
  }
  return out;
}

std::string printable(std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto lead = static_cast<uint8_t>(bytes.front());
    const auto code = take_code_point(bytes);
    if (code && !steers_terminal(*code)) {
      append_utf8(out, *code);
    } else if (code && *code >= 0x80) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(*code));
    } else {
      out += fmt::format("\\x{:02x}", lead);
    }
  }
  return out;
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits[unit]);
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  const int first_digit = count < 0 ? 1 : 0;
  for (int at = static_cast<int>(digits.size()) - 3; at > first_digit; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

}  // namespace hotprobe
