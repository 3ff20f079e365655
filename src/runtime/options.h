#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "profile/source.h"

namespace hotprobe::runtime {

enum class EngineChoice { automatic, probe, perf };

// Those that the runtime itself has to report.
struct Events {
  bool alloc = false;
  bool lock = false;
  bool exception = false;
  bool gc = false;
  bool jit = false;
  bool loads = false;  // of modules and types

  bool requests = false;
  // The stacks under which it grows. These come from the kernel, and any() leaves them out.
  bool memory = false;
  bool throws = false;  // only a count of exceptions, which needs no list of the code
  bool any() const { return alloc || lock || exception || gc || jit || loads || requests || throws; }
};

// What a capture reads of a process beside its samples.
enum class Vitals : uint8_t {
  none,
  levels,  // its memory, and how it has ended
  split,   // also the parts of that memory
};

// What is asked of a capture.
struct Options {
  profile::Rates rates{.cpu_hz = 99, .wall_hz = 10};
  Events events;
  EngineChoice engine = EngineChoice::automatic;
  double max_overhead = 0.02;                    // of the CPU that the target may use
  int64_t longest_wait_ns = 100 * kMillisecond;  // between two polls of the source
  bool force = false;                            // take events also where that could get the target killed
  // With their ids: for a trace, which filters and shows them, and folds what it saves.
  bool whole_paths = false;
  bool messages = false;          // of exceptions
  bool takes_what_works = false;  // events that cannot be had get a note, and are no failure
  bool leaves_filter = false;     // requests go without what only the process's one filter can tell
  bool is_thorough = false;       // it looks beyond stacks also at low rates
  Vitals vitals = Vitals::none;
  std::vector<std::string> symbol_servers;
  std::vector<std::string> routes;  // templates for the paths that no framework routes
  std::vector<std::string> own;     // patterns of the user's code, which replace the rule

  bool samples() const { return rates.cpu_hz > 0 || rates.wall_hz > 0; }
};

}  // namespace hotprobe::runtime
