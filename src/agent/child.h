// Whatever touches a target runs in a child process, so that a target which hangs or crashes it harms nothing
// else. A child is a fresh image of this program: it has none of the agent's tokens, threads or descriptors.
#pragma once

#include "agent/message.h"
#include "base/child_process.h"
#include "base/framing.h"

namespace hotprobe::agent {

// One end of the socket between the agent and a child.
class Link {
 public:
  explicit Link(Fd socket) : channel_(std::move(socket), "m", kMaxMessageBytes) {}
  int fd() const { return channel_.fd(); }

  Result<> send(const Message& message, int64_t patience_ns);
  // Does not wait. Fails once the other side has gone or sent garbage.
  Result<std::optional<Message>> receive();
  Result<Message> await();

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
