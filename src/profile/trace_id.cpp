#include "profile/trace_id.h"

#include <charconv>

#include "base/text.h"

namespace hotprobe::profile {

std::optional<uint64_t> parse_trace_number(std::string_view text) {
  constexpr size_t kHalfDigits = 16;
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  if (rest.starts_with("root=")) rest.remove_prefix(5);
  const std::vector<std::string_view> parts = split(rest.substr(0, rest.find_first_of(":;")), '-');
  std::string id;
  if (parts.size() == 4) {
    id = parts[1];
  } else {
    // X-Ray's has its version first.
    for (size_t at = parts.size() == 3 ? 1 : 0; at < parts.size(); ++at) id += parts[at];
  }
  const bool is_hex = id.size() == kHalfDigits || id.size() == 2 * kHalfDigits;
  if (!is_hex) return parts.size() == 1 ? parse_number<uint64_t>(id) : std::nullopt;
  if (id.find_first_not_of("0123456789abcdef") != npos) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(id.data() + id.size() - kHalfDigits, id.data() + id.size(), number, 16);
  return number;
}

}  // namespace hotprobe::profile
