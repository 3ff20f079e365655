#include "base/text.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

namespace hotprobe {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";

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
  utf8::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(out));
  return out;
}

std::string utf8_from_utf16(std::u16string_view units) {
  // .NET strings may hold lone surrogates, at which the library would throw.
  std::u16string paired(units);
  for (size_t i = 0; i < paired.size(); ++i) {
    if ((paired[i] & 0xF800) != 0xD800) continue;
    if (paired[i] < 0xDC00 && (paired[i + 1] & 0xFC00) == 0xDC00) {
      ++i;
    } else {
      paired[i] = 0xFFFD;
    }
  }
  std::string out;
  out.reserve(paired.size());
  utf8::utf16to8(paired.begin(), paired.end(), std::back_inserter(out));
  return out;
}

std::u16string utf16_from_utf8(std::string_view bytes) {
  const std::string text = valid_utf8(bytes);
  std::u16string out;
  utf8::utf8to16(text.begin(), text.end(), std::back_inserter(out));
  return out;
}

std::string printable(std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  const char* const end = bytes.data() + bytes.size();
  for (const char* at = bytes.data(); at != end;) {
    for (const char* const invalid = utf8::find_invalid(at, end); at != invalid;) {
      const uint32_t code = utf8::next(at, invalid);
      if (steers_terminal(code)) {
        out += code < 0x80 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
      } else {
        utf8::append(code, std::back_inserter(out));
      }
    }
    if (at != end) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(*at++));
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
