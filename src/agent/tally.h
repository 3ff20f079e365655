// A number that a worker keeps up to date and that outlives it, so that the agent knows what a crash has
// taken. A message would wake the agent each time.
#pragma once

#include "base/fd.h"

namespace hotprobe::agent {

class Tally {
 public:
  static Result<Tally> create();
  explicit Tally(Fd file) : file_(std::move(file)) {}

  int fd() const { return file_.get(); }
  void set(uint64_t number) const;
  uint64_t get() const;

 private:
  Fd file_;
};

}  // namespace hotprobe::agent
