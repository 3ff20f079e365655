// The socket of a target's session. It lies in the state folder, which only our own user can write.
#pragma once

#include "base/unix_socket.h"
#include "runtime/subject.h"
#include "session/protocol.h"
#include "target/state_folder.h"

namespace hotprobe::session {

Proof proof_of_access(const runtime::Subject& subject);

struct Call {
  framing::Channel channel;
  pid_t host = 0;  // the hotprobe that began the session
};
// Nothing if the process has no session.
std::optional<Call> call_session(const target::Process& process);

struct Guest {
  framing::Channel channel;
  profile::Rates rates;
};

class Listener {
 public:
  // Fails with EADDRINUSE if the process has a session.
  static Result<Listener> open(const runtime::Subject& subject);

  int fd() const { return socket_.socket(); }
  std::vector<int> descriptors() const { return {fd(), folder_.fd()}; }
  // The next caller, if it could sample the process itself and the source can give what it asks for. Any
  // other is told why not.
  std::optional<Guest> admit(const profile::Source& source);
  // For a copy in a process that has forked: the socket's file stays.
  void hand_over() { socket_.keep_file(); }

 private:
  Listener(target::StateFolder folder, UnixListener socket, Proof proof)
      : folder_(std::move(folder)), socket_(std::move(socket)), proof_(proof) {}

  target::StateFolder folder_;  // first: the socket's path leads through it
  UnixListener socket_;
  Proof proof_;
};

}  // namespace hotprobe::session
