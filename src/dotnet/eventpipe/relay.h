#pragma once

#include "base/child_process.h"
#include "base/fd.h"
#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::eventpipe {

struct RelayLimits {
  int64_t lease_ns = 5 * kSecond;
  // A backlog of this size ends the session. As much again is kept of what follows, for the rundown.
  size_t buffer_bytes = 64 << 20;
};

struct RelayOptions {
  // How the relay ends the session by itself. Without them, or if they fail, it closes the stream, and the
  // runtime ends the session when it next writes to it.
  ipc::Lifeline lifeline;
  std::string stop_request;
  RelayLimits limits;
};

// A child process that reads a session's stream for us. A runtime writes a rundown while it holds a lock that
// the application needs, for one to create an EventSource, so a reader that is stopped or only busy could
// freeze it. The relay never waits for us: it buffers, and ends the session when we are gone, silent past the
// lease, or too far behind.
class Relay {
 public:
  static Result<Relay> start(Fd stream, const RelayOptions& options);

  // Readable when read() has something to say.
  int fd() const { return channel_.get(); }

  // What has arrived, up to a megabyte, without waiting. It also renews the lease.
  std::string read();
  // For an owner that is alive but cannot take more yet.
  void renew();

  // Whether the runtime's side is closed, though there may be more to read.
  bool source_closed() const;
  bool ended() const { return !channel_; }
  // Once it has ended: whether the relay, and not we or the target, ended the session.
  bool gave_up() const { return gave_up_; }

 private:
  Relay(Fd channel, Fd source_open, ChildProcess child)
      : child_(std::move(child)), channel_(std::move(channel)), source_open_(std::move(source_open)) {}
  void reap();

  ChildProcess child_;  // before the channel, because it ends only once that is closed
  Fd channel_;
  Fd source_open_;  // a socket that the child closes together with the stream
  bool gave_up_ = false;
};

}  // namespace hotprobe::dotnet::eventpipe
