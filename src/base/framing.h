// How two hotprobe processes cut a stream into frames. A frame is its kind in one byte, its size in four,
// and that many bytes.
#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "base/fd.h"

namespace hotprobe::framing {

struct Frame {
  char kind = 0;
  std::string bytes;
};

std::string encode(char kind, std::string_view bytes);

class Decoder {
 public:
  // Any other kind, or a larger frame, is an error. `kinds` must outlive it.
  Decoder(std::string_view kinds, size_t max_bytes) : kinds_(kinds), max_bytes_(max_bytes) {}

  void feed(std::string_view bytes);
  // Nothing until a frame is whole.
  Result<std::optional<Frame>> next();

 private:
  std::string_view kinds_;
  size_t max_bytes_;
  std::string buffer_;
  size_t taken_ = 0;
};

// Frames in both directions. Nothing waits but await() and drain().
class Channel {
 public:
  // Without `output`, the input is a socket. `kinds` and `max_bytes` are the decoder's.
  Channel(Fd input, std::string_view kinds, size_t max_bytes, Fd output = {});

  int fd() const { return input_.get(); }
  // For poll() on a socket.
  pollfd wait_for() const { return {fd(), static_cast<short>(queued() > 0 ? POLLIN | POLLOUT : POLLIN), 0}; }

  void queue(auto kind, std::string_view bytes = {}) { queued_ += encode(static_cast<char>(kind), bytes); }
  size_t queued() const { return queued_.size() - sent_; }
  // Sends what the other side has room for.
  Result<> flush();
  Result<> drain(Deadline deadline);

  // Nothing until a frame is whole. Fails with ECONNRESET after the last one.
  Result<std::optional<Frame>> receive();
  // It also flushes.
  Result<Frame> await(Deadline deadline);

 private:
  int output() const { return output_ ? output_.get() : fd(); }

  Fd input_;
  Fd output_;
  Decoder decoder_;
  std::string queued_;
  size_t sent_ = 0;
};

}  // namespace hotprobe::framing
