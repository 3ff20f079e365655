#include "capture/settings.h"

#include <charconv>
#include <cmath>

#include "base/text.h"

namespace hotprobe::capture {
namespace {

Result<double> parse_quantity(std::string_view text, std::string_view unit, double least, double most) {
  std::string_view rest = trim(text);
  double value = NAN;
  rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - rest.data());
  if ((rest.empty() || to_lower(trim(rest)) == unit) && value >= least && value <= most) return value;
  return fail("'{}' is not a number from {:g} to {:g}", text, least, most);
}

}  // namespace

Result<double> parse_rate(std::string_view text, double least_hz, double most_hz) {
  return parse_quantity(text, "hz", least_hz, most_hz);
}

Result<double> parse_overhead(std::string_view text) {
  HP_TRY(const double percent, parse_quantity(text, "%", 0.001, 100));
  return percent / 100;
}

Result<Engine> parse_engine(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "auto") return Engine::automatic;
  if (name == "probe") return Engine::probe;
  if (name == "perf") return Engine::perf;
  return fail("'{}' is not one of auto, probe, perf", text);
}

}  // namespace hotprobe::capture
