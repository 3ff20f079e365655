#pragma once

#include <functional>
#include <memory>

#include "base/child_process.h"
#include "base/fd.h"

namespace hotprobe {

// A forked process that does something only if we are killed while this object lives. None of our descriptors
// is open in it, and its output goes nowhere.
class Watchdog {
 public:
  // `action` is given all that tell() has sent.
  static Result<std::unique_ptr<Watchdog>> start(const std::function<void(std::string_view)>& action);
  Watchdog(Fd channel, ChildProcess child) : channel_(std::move(channel)), child_(std::move(child)) {}

  void tell(std::string_view text);

 private:
  Fd channel_;
  ChildProcess child_;  // last, so that it is killed before it can see the channel close
};

}  // namespace hotprobe
