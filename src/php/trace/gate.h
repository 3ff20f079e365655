// Holds each PHP that a command of ours starts, if it has the extension, until its switch is set.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/fd.h"

namespace hotprobe::php::trace {

class Gate {
 public:
  // The process goes on when this is destroyed.
  struct Visitor {
    pid_t pid = 0;
    Fd connection;
  };

  // For the commands that are started from now on: it changes our environment.
  static Result<Gate> open();

  // Never waits. Anybody can connect, so only our descendants count.
  std::optional<Visitor> next_visitor();

 private:
  explicit Gate(Fd listener) : listener_(std::move(listener)) {}
  Fd listener_;
};

}  // namespace hotprobe::php::trace
