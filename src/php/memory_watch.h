// The memory of a capture's workers: its course, the stacks under which it grows, and deaths of memory_limit.
#pragma once

#include "php/limit_watch.h"
#include "php/process_set.h"

namespace hotprobe::php {

class MemoryWatch {
 public:
  explicit MemoryWatch(profile::RecordingBuilder& builder) : builder_(builder) {}

  // After a stack was read. If that gives a cpu sample, it returns how far the peak has risen since the last.
  uint64_t observe(const Stack& stack, std::span<const profile::FrameRef> frames, bool is_on_cpu, pid_t pid,
                   ProcessSet::Member& member, Watched& thread);
  void add_growth(profile::RecordingBuilder::ThreadKey thread, int64_t time_ns, uint64_t bytes,
                  std::span<const profile::FrameRef> frames, const profile::Tags& tags);
  void settle(ProcessSet& processes, int64_t now_ns);
  void stop() { end_limit_watch(); }

 private:
  struct Endangered {
    profile::RecordingBuilder::ThreadKey thread = 0;
    std::shared_ptr<SampledRequest> request;
    std::unique_ptr<LimitWatch> watch;
    uint64_t bytes = 0;
    std::map<std::string, uint64_t> growth;  // by the user's function
  };

  void watch_limit(std::span<const profile::FrameRef> frames, pid_t pid, const ProcessSet::Member& member,
                   const Watched& thread, const runtime::HeapUsage& usage);
  void end_limit_watch();

  profile::RecordingBuilder& builder_;
  Snapshot snapshot_;
  std::optional<runtime::HeapUsage> highest_;  // since the last counters
  Deadline next_counters_ = Deadline::after(0);
  Endangered endangered_;
  Endangered dead_;              // its memory is still there while it shuts down
  uint64_t survived_bytes_ = 0;  // a request has come this far and lived, so only more is worth a copy
  Deadline survival_holds_ = Deadline::after(0);
};

}  // namespace hotprobe::php
