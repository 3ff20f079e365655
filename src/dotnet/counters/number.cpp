#include "dotnet/counters/number.h"

#include <charconv>
#include <cmath>

#include "base/text.h"

namespace hotprobe::dotnet::counters {

// Its digits are always ASCII and never grouped. Only the signs and the decimal separator vary.
std::optional<double> parse_in_any_culture(std::string_view text) {
  std::string plain;
  for (const char16_t unit : utf16_from_utf8(trim(text))) {
    switch (unit) {
      case 0x061C:  // marks of direction, which come with a sign
      case 0x200E:
      case 0x200F:
        break;
      case 0x2212:  // the minus sign
        plain += '-';
        break;
      case u',':
      case u'/':    // Persian, on Windows
      case 0x066B:  // Arabic
        plain += '.';
        break;
      default:
        if (unit > 0x7F) return std::nullopt;
        plain += static_cast<char>(unit);
    }
  }
  double value = 0;
  const auto [end, status] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (status != std::errc() || end != plain.data() + plain.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

}  // namespace hotprobe::dotnet::counters
