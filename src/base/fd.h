#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/result.h"

namespace hotprobe {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

// False if the deadline passed first. A closed peer counts as ready.
bool wait_readable(int fd, Deadline deadline);
bool wait_writable(int fd, Deadline deadline);

// For files and blocking pipes.
Result<> write_all(int fd, std::string_view bytes);

// For sockets. Both fail with ETIMEDOUT at the deadline; receiving fails with ECONNRESET if the peer closes.
Result<> send_all(int socket, std::string_view bytes, Deadline deadline);
Result<std::string> receive_exactly(int socket, size_t size, Deadline deadline);

}  // namespace hotprobe
