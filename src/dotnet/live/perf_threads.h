#pragma once

#include <unordered_map>

#include "perf/record.h"
#include "profile/builder.h"
#include "target/process.h"

namespace hotprobe::dotnet::live {

// The lives and names of a process's threads, from /proc at first and then from perf records.
class PerfThreads {
 public:
  using Key = profile::RecordingBuilder::ThreadKey;

  PerfThreads(const target::Process& process, profile::RecordingBuilder& builder)
      : process_(process), builder_(builder) {}

  // For the start, and after records were lost.
  void compare_with_proc();

  // Takes a thread's start or new name. Times are Unix nanoseconds.
  void note(const perf::Record& record, int64_t time_ns);

  Key key_of(uint32_t tid, int64_t time_ns);

 private:
  profile::Thread* find(uint32_t tid);
  profile::Thread& add(uint32_t tid, int64_t time_ns);

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  // An ended thread stays as long as the builder knows it, because it is sampled on its way out too.
  std::unordered_map<uint32_t, Key> keys_;
  size_t prune_at_size_ = 0;
};

}  // namespace hotprobe::dotnet::live
