#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/process.h"

namespace hotprobe::target {

struct Throttling {
  uint64_t periods = 0;
  uint64_t throttled_periods = 0;
  int64_t throttled_ns = 0;
};

struct MemoryUse {
  uint64_t used_bytes = 0;  // without the file cache, which the kernel would drop first
  uint64_t limit_bytes = 0;
  size_t level = 0;  // of the group that has this limit; 0 is the process's own
  uint64_t headroom_bytes() const { return limit_bytes > used_bytes ? limit_bytes - used_bytes : 0; }
};

// The limits that bind a process, under cgroup v1 or v2. A limit on a parent group counts too.
class Cgroup {
 public:
  explicit Cgroup(const Process& process);

  std::optional<double> quota_cores() const { return quota_cores_; }
  // The quota or the number of CPUs that it may run on, whichever is lower.
  double cpu_limit() const;
  // Since the group was made; zeros without a quota.
  Throttling throttling() const;
  std::optional<MemoryUse> memory() const;
  // Of its own memory group, since that was made; none if it is gone or out of sight.
  std::optional<uint64_t> oom_kills() const;
  // Its own memory group, open for reading; empty if that is out of sight.
  Fd open_memory_group() const;
  // Whether another process is in our memory group of that level, or below it.
  bool memory_group_holds(size_t level, const Cgroup& other) const;
  // How many more threads or processes it may start.
  std::optional<uint64_t> spare_tasks() const;
  bool frozen() const;

 private:
  // The process's own group first.
  std::vector<Fd> cpu_groups_;
  std::vector<Fd> memory_groups_;
  std::vector<Fd> pids_groups_;
  std::vector<Fd> freezer_groups_;
  std::optional<double> quota_cores_;
  size_t quota_group_ = 0;
  int cpu_count_ = 1;
};

}  // namespace hotprobe::target
