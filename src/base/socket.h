// Stream sockets of any family. All are non-blocking, and closed on exec.
#pragma once

#include <functional>

#include "base/fd.h"

namespace hotprobe {

// What ends a wait: ETIMEDOUT at the deadline, or ECANCELED.
struct WaitLimit {
  static constexpr int64_t kCancelCheckNs = 100 * kMillisecond;

  Deadline deadline;
  std::function<bool()> cancelled;

  Result<> check() const;
  // `events` are those of poll().
  Result<> wait(int fd, short events) const;
};

// Empty, with errno set, if there is none to be had.
Fd open_stream_socket(int family);

// Empty if nobody is waiting.
Fd accept_from(int listener);

void set_socket_option(const Fd& socket, int level, int option, int value);

}  // namespace hotprobe
