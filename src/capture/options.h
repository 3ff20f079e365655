#pragma once

#include "capture/engines.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::capture {

struct Options {
  profile::Rates rates{.cpu_hz = 99, .wall_hz = 10};
  dotnet::events::Wanted events;  // what EventPipe adds to the recording
  Engine engine = Engine::automatic;
  double max_overhead = 0.02;                    // of the CPU that the target may use
  int64_t longest_wait_ns = 100 * kMillisecond;  // between two polls of the source
  bool force = false;  // use EventPipe also where its buffer or its rundown could get the target killed
  // With their ids: for a trace, which filters and shows them, and folds what it saves.
  bool whole_paths = false;
  std::vector<std::string> own;  // patterns of the user's code, which replace the rule

  bool samples() const { return rates.cpu_hz > 0 || rates.wall_hz > 0; }
  bool uses_eventpipe() const;
};

// Leaves on only what a list such as "cpu,wall,alloc" names; cpu and wall keep their rates. A failure is a
// usage error.
Result<> choose_events(std::string_view list, Options& options);

}  // namespace hotprobe::capture
