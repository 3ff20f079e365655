// Prints calls as they come, for any runtime: as an indented tree, or as one JSON object a line.
#pragma once

#include <functional>
#include <memory>

#include "base/result.h"
#include "profile/calls.h"

namespace hotprobe::views {

class CallPrinter : public profile::CallSink {
 public:
  struct Options {
    std::function<Result<>(std::string lines)> print;
    bool json = false;
    bool colour = false;
    bool with_values = true;
    bool name_lanes = false;    // anyway once there is a second
    int64_t resolution_ns = 0;  // not 0 if the calls were inferred from samples
  };
  static std::unique_ptr<CallPrinter> create(const Options& options);

  // After a failure nothing more is printed.
  const Result<>& flush();

 protected:
  explicit CallPrinter(Options options) : options_(std::move(options)) {}
  void end_line();
  Options options_;
  std::string out_;

 private:
  Result<> status_;
};

// Like format_duration, but down to nanoseconds.
std::string format_call_time(int64_t duration_ns);

}  // namespace hotprobe::views
