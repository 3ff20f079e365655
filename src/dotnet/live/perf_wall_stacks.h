#pragma once

#include "dotnet/clr/wall_stacks.h"

namespace hotprobe::dotnet::live {

// Gives stacks to the threads that the perf engine sees in /proc. That has none for a thread which is not
// blocked, so such a thread gets the stack of its nearest cpu sample. Calls come in order of time.
class PerfWallStacks {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;
  using Frames = std::vector<unwind::FrameKey>;

  PerfWallStacks(profile::RecordingBuilder& builder, std::string aot_program)
      : builder_(builder), stacks_(builder, std::move(aot_program)) {}

  void blocked(ThreadKey thread, int64_t time_ns, Frames stack);
  void not_blocked(ThreadKey thread, int64_t time_ns, profile::ThreadState state, bool has_run);
  void sampled(ThreadKey thread, Frames stack);
  void forget(ThreadKey thread);

 private:
  struct Known {
    Frames last_sampled;
    bool has_wall_stack = false;
    std::optional<std::pair<int64_t, profile::ThreadState>> awaits_stack;
  };

  profile::RecordingBuilder& builder_;
  dotnet::clr::WallStacks stacks_;
  std::unordered_map<ThreadKey, Known> threads_;
};

}  // namespace hotprobe::dotnet::live
