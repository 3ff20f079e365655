// How hotprobe commands that know nothing of each other share a target's memory. Each holds read locks on the
// folder of its memory cgroup. That needs no right to write, leaves no file, and ends with the command.
#pragma once

#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::eventpipe {

// Where the room has no meeting place, it is alone.
class Claim {
 public:
  Claim() = default;
  explicit Claim(const ipc::MemoryRoom& room);

  // Replaces what it held. Hold first and look afterwards: of two that race, one then sees the other.
  void hold_mb(uint32_t buffer_mb);
  // Of every other claim, also those of this process.
  uint64_t others_mb() const;

  // One claim at a time has the turn for a heap dump. False if another has it, or wants it just now.
  bool try_turn();

 private:
  Fd folder_;
  int64_t slot_ = 0;  // a buffer is a lock that starts here, with a byte for each MiB
};

}  // namespace hotprobe::dotnet::eventpipe
