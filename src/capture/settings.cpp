#include "capture/settings.h"

#include <algorithm>
#include <array>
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

Result<runtime::EngineChoice> parse_engine(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "auto") return runtime::EngineChoice::automatic;
  if (name == "probe") return runtime::EngineChoice::probe;
  if (name == "perf") return runtime::EngineChoice::perf;
  return fail("'{}' is not one of auto, probe, perf", text);
}

Result<> choose_events(std::string_view list, runtime::Options& options) {
  bool cpu = false;
  bool wall = false;
  runtime::Events events;
  const auto switches = std::to_array<std::pair<std::string_view, bool*>>({{"cpu", &cpu},
                                                                           {"wall", &wall},
                                                                           {"requests", &events.requests},
                                                                           {"alloc", &events.alloc},
                                                                           {"lock", &events.lock},
                                                                           {"exception", &events.exception},
                                                                           {"gc", &events.gc},
                                                                           {"jit", &events.jit},
                                                                           {"memory", &events.memory}});
  for (const std::string_view name : split(list, ',')) {
    const auto found =
        std::ranges::find(switches, to_lower(trim(name)), &std::pair<std::string_view, bool*>::first);
    if (found == switches.end()) {
      return fail_usage(
          "'{}' is not an event that can be recorded; -e takes cpu, wall, requests, alloc, lock, exception, "
          "gc, jit and memory, with commas between",
          name);
    }
    *found->second = true;
  }
  // A request's timeline has its samples, and only those tell of a client that reports no queries.
  if (events.requests && !cpu && !wall) cpu = wall = true;
  if (events.memory) {
    cpu = true;  // PHP gives its growth to cpu samples
    options.vitals = runtime::Vitals::split;
  }
  options.rates = {cpu ? options.rates.cpu_hz : 0, wall ? options.rates.wall_hz : 0};
  options.events = events;
  return {};
}

}  // namespace hotprobe::capture
