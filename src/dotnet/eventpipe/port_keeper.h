// A runtime waits for ever at a suspending port that nobody serves, and every process of a command inherits
// that setting. So the port belongs to a process of its own, the keeper. It starts the command, hands the
// first runtime's connections to hotprobe, and resumes all other runtimes. Once hotprobe has gone it resumes
// the first one too, and stays until the command's last process has ended.
#pragma once

#include "base/child_process.h"
#include "base/fd.h"

namespace hotprobe::dotnet::eventpipe {

// The keeper's ends of two sockets, or hotprobe's.
struct KeeperChannels {
  // From the keeper: a KeeperStart with its text, and later the command's status as an int. To the keeper:
  // bytes, each a signal for the command's process group.
  Fd control;
  // From the keeper: a byte for each connection, which comes with it.
  Fd connections;
};

struct KeeperStart {
  pid_t command = 0;  // 0 if it could not be started
  int error_number = 0;
  uint32_t text_size = 0;  // the port's path follows, or the error
};

// The forked child's side.
void keep_port(const std::vector<std::string>& words, ChildProcess::Options options, KeeperChannels channels);

// Does not wait. Empty if there is none.
Fd receive_connection(const KeeperChannels& channels);

}  // namespace hotprobe::dotnet::eventpipe
