// How long a command that reads a runtime goes on.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/stop_signals.h"

namespace hotprobe::cli {

class RunLength {
 public:
  // From the text of --duration; without one, until a signal.
  static Result<RunLength> parse(const std::string& text) {
    RunLength length;
    if (text.empty()) return length;
    HP_TRY(length.duration_ns_, parse_duration(text));
    if (length.duration_ns_ == 0) return fail_usage("the duration must be more than 0");
    return length;
  }

  void begin() { start_ns_ = monotonic_ns(); }
  int64_t elapsed_ns() const { return monotonic_ns() - start_ns_; }
  bool is_timed() const { return duration_ns_.has_value(); }
  bool is_over() const { return stop_requested() || (duration_ns_ && elapsed_ns() >= *duration_ns_); }
  // " for 30.0 s", or nothing.
  std::string describe() const { return duration_ns_ ? " for " + format_duration(*duration_ns_) : ""; }

 private:
  std::optional<int64_t> duration_ns_;
  int64_t start_ns_ = 0;
};

}  // namespace hotprobe::cli
