#include "capture/options.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace hotprobe::capture {

bool Options::uses_eventpipe() const {
  return events.samples || events.alloc || events.lock || events.exception || events.gc || events.jit ||
         events.loads;
}

Result<> choose_events(std::string_view list, Options& options) {
  bool cpu = false;
  bool wall = false;
  dotnet::events::Wanted events;
  const auto switches = std::to_array<std::pair<std::string_view, bool*>>({{"cpu", &cpu},
                                                                           {"wall", &wall},
                                                                           {"alloc", &events.alloc},
                                                                           {"lock", &events.lock},
                                                                           {"exception", &events.exception},
                                                                           {"gc", &events.gc},
                                                                           {"jit", &events.jit}});
  for (const std::string_view name : split(list, ',')) {
    const auto found =
        std::ranges::find(switches, to_lower(trim(name)), &std::pair<std::string_view, bool*>::first);
    if (found == switches.end()) {
      return fail_usage(
          "'{}' is not an event that can be recorded; -e takes cpu, wall, alloc, lock, exception, gc and "
          "jit, "
          "with commas between",
          name);
    }
    *found->second = true;
  }
  options.rates = {cpu ? options.rates.cpu_hz : 0, wall ? options.rates.wall_hz : 0};
  options.events = events;
  return {};
}

}  // namespace hotprobe::capture
