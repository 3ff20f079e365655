#pragma once

#include <random>
#include <unordered_map>

#include "profile/recording.h"
#include "target/scheduling.h"

namespace hotprobe::dotnet::live {

// Wall time for the perf engine, from /proc alone: a blocked thread's stack is still, and can be copied.
class PerfWall {
 public:
  struct Sighting {
    uint32_t tid = 0;
    profile::ThreadState state = profile::ThreadState::unknown;
    bool has_run = false;       // if not, its stack is as it was
    target::Position position;  // with `stack`, of a blocked thread that has run
    std::string stack;
    std::string objects;  // that the stack leads to; for the caller to fill
  };
  struct Look {
    std::vector<Sighting> changes;
    uint64_t missed_threads = 0;  // they moved during each attempt to copy their stacks
    bool is_complete = false;
  };

  // Fails, with the fix, if we lack the rights of a debugger.
  static Result<PerfWall> open(const target::Process& process);

  // Stops early once it has copied `most_bytes`, or after a few milliseconds; the next call goes on from
  // there.
  Look look(size_t most_bytes);
  // The next look copies its stack even if it has not run.
  void look_again(uint32_t tid) { threads_.erase(tid); }

 private:
  struct LastSeen {
    target::RunTimes times;
    profile::ThreadState state = profile::ThreadState::unknown;
    int64_t busy_until_ns = 0;
    uint64_t stack_end = 0;
  };

  PerfWall(const target::Process& process, Fd memory) : process_(&process), memory_(std::move(memory)) {}
  void look_at(uint32_t tid, Look& look);
  std::string copy_stack(uint64_t sp, LastSeen& last);
  profile::ThreadState running_or_runnable(const target::RunTimes& now, const LastSeen& last);

  const target::Process* process_;
  Fd memory_;
  std::unordered_map<uint32_t, LastSeen> threads_;
  std::vector<uint32_t> still_to_look_at_;
  std::optional<std::vector<target::Mapping>> maps_;  // read at most once in a look
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace hotprobe::dotnet::live
