// Where the readings of `counters` go.
#pragma once

#include <memory>
#include <span>

#include "base/result.h"
#include "dotnet/counters/reading.h"

namespace hotprobe::views {

class CountersOutput {
 public:
  // `format` is table, csv or json; without one it follows the extension of `path`, which may be empty for
  // stdout.
  static Result<std::unique_ptr<CountersOutput>> open(const std::string& format, const std::string& path);
  virtual ~CountersOutput() = default;

  virtual bool is_for_programs() const { return true; }
  virtual void begin(const std::string& /*title*/) {}
  // Call it several times a second, also with nothing. `pod` is empty unless there are several.
  virtual Result<> add(std::span<const dotnet::counters::Reading> readings, const std::string& pod) = 0;
  virtual void warn(const std::string& text);
  virtual bool wants_to_quit() { return false; }
  virtual Result<> finish() = 0;
};

}  // namespace hotprobe::views
