// An engine that serves several hotprobes, in a process of its own so that none of them can hold it up.
#pragma once

#include "session/listener.h"

namespace hotprobe::session {

// All three belong to one process, and the source is sampling into the builder at `rates`.
struct Running {
  const target::Process& process;
  profile::RecordingBuilder& builder;
  std::unique_ptr<profile::Source> source;
  profile::Rates rates;
};

// Forks, which keeps the engine attached with all that it knows. The new process samples at the highest rates
// that a subscriber asks for, and ends with the last of them. Returns our own subscription, at the same rates
// as before; the source and the listener are then gone from this process. After a failure they are as they
// were.
Result<framing::Channel> start_session(Running& running, std::optional<Listener>& listener,
                                       std::optional<Guest> guest);

}  // namespace hotprobe::session
