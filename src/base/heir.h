#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "base/fd.h"

namespace hotprobe {

// A forked process that does something only if we are killed while this object lives. None of our descriptors
// is open in it, and its output goes nowhere.
class Heir {
 public:
  // `deed` is given all that tell() has sent.
  static Result<std::unique_ptr<Heir>> appoint(const std::function<void(std::string_view)>& deed);
  Heir(Fd channel, pid_t child) : channel_(std::move(channel)), child_(child) {}
  Heir(const Heir&) = delete;
  Heir& operator=(const Heir&) = delete;
  ~Heir();

  void tell(std::string_view text);

 private:
  Fd channel_;
  pid_t child_;
};

}  // namespace hotprobe
