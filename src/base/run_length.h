#pragma once

#include <optional>

#include "base/clock.h"
#include "base/stop_signals.h"

namespace hotprobe {

// For a wait that only a signal ends.
constexpr int64_t kUntilStoppedNs = 3650 * (86400 * kSecond);

// How long a command goes on.
struct RunLength {
  // From the text of --duration; without one, until a signal.
  static Result<RunLength> parse(const std::string& text) {
    if (text.empty()) return RunLength();
    HP_TRY(const int64_t parsed_ns, parse_duration(text));
    if (parsed_ns == 0) return fail_usage("the duration must be more than 0");
    return RunLength{parsed_ns};
  }

  void begin() { start_ns = monotonic_ns(); }
  int64_t elapsed_ns() const { return monotonic_ns() - start_ns; }
  bool is_timed() const { return duration_ns != kUntilStoppedNs; }
  bool is_over() const { return stop_requested() || elapsed_ns() >= duration_ns; }
  // " for 30.0 s", or nothing.
  std::string describe() const { return is_timed() ? " for " + format_duration(duration_ns) : ""; }

  int64_t duration_ns = kUntilStoppedNs;
  int64_t start_ns = 0;
};

}  // namespace hotprobe
