// Whatever touches a target runs in a child process, so that a target which hangs or crashes it harms nothing
// else. A child is a fresh image of this program: it has none of the agent's tokens, threads or descriptors.
#pragma once

#include "base/child_process.h"
#include "base/codec.h"
#include "base/framing.h"
#include "base/run_length.h"

namespace hotprobe::agent {

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// One end of the socket between the agent and a child.
class Link {
 public:
  explicit Link(Fd socket) : channel_(std::move(socket), "m", kMaxMessageBytes) {}
  int fd() const { return channel_.fd(); }

  Result<> send(const auto& message, int64_t timeout_ns) {
    channel_.queue('m', codec::encode(message));
    return channel_.drain(Deadline::after(timeout_ns));
  }

  // Does not wait. Fails once the other side has gone or sent garbage.
  template <typename Message>
  Result<std::optional<Message>> receive() {
    HP_TRY(const auto frame, channel_.receive());
    if (!frame) return std::nullopt;
    return codec::decode<Message>(frame->bytes);
  }

  template <typename Message>
  Result<Message> await() {
    HP_TRY(const framing::Frame frame, channel_.await(Deadline::after(kUntilStoppedNs)));
    return codec::decode<Message>(frame.bytes);
  }

 private:
  framing::Channel channel_;
};

// Destroying it kills the process without waiting, since one that is stuck in the kernel does not die at
// once.
class Child {
 public:
  // Runs `hotprobe agent ROLE`.
  static Result<Child> start(const char* role, int passed_fd = -1);

  Link& link() { return link_; }
  int fd() const { return link_.fd(); }
  void ask_to_stop() { process_.signal(SIGTERM); }
  void pass_on_trigger() { process_.signal(SIGUSR1); }
  // Once its link has closed: "was killed by signal 11".
  std::string describe_end();

 private:
  Child(Fd socket, ChildProcess process) : link_(std::move(socket)), process_(std::move(process)) {}
  Link link_;
  ChildProcess process_;
};

// In the child: bounds its memory, and returns its end of the socket.
Result<Link> become_child(const char* name);

// In a child that was started with one.
Fd take_passed_fd();

// Gives freed heap back to the system.
void release_memory();

}  // namespace hotprobe::agent
