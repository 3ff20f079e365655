#pragma once

#include <sys/types.h>

#include "base/fd.h"

namespace hotprobe::dotnet::tracing {

struct RelayOptions {
  // How the relay ends the session by itself. Without them, or if they fail, it closes the stream, and the
  // runtime ends the session when it next writes to it.
  Fd port;  // an O_PATH descriptor of the diagnostics socket
  pid_t server_pid = 0;
  std::string stop_request;

  int64_t lease_ns = 5 * kSecond;
  size_t buffer_bytes = 64 << 20;
};

// A child process that reads a session's stream for us. A runtime writes a rundown while it holds a lock that
// the application needs, for one to create an EventSource, so a reader that is stopped or only busy could
// freeze it. The relay never waits for us: it buffers, and ends the session when we are gone, silent past the
// lease, or too far behind.
class Relay {
 public:
  static Result<Relay> start(Fd stream, const RelayOptions& options);
  Relay(Relay&& other) noexcept;
  Relay& operator=(Relay&&) = delete;
  ~Relay();

  // Readable when read() has something to say.
  int fd() const { return channel_.get(); }

  // What has arrived, up to a megabyte, without waiting. It also renews the lease.
  std::string read();

  bool ended() const { return !channel_; }
  // Once it has ended: whether the relay, and not we or the target, ended the session.
  bool gave_up() const { return gave_up_; }

 private:
  Relay(Fd channel, pid_t child) : channel_(std::move(channel)), child_(child) {}
  void reap();

  Fd channel_;
  pid_t child_;
  bool gave_up_ = false;
};

}  // namespace hotprobe::dotnet::tracing
