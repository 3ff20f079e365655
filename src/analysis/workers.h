// The memory and the faults of a pool's workers.
#pragma once

#include "analysis/finding.h"
#include "profile/workers.h"

namespace hotprobe::analysis {

Finding finding_of(const profile::Saturation& pool);

struct MemoryPoint {
  int64_t time_ns = 0;
  uint64_t bytes = 0;
  uint64_t peak_bytes = 0;
  std::optional<uint64_t> limit_bytes;
};

class WorkerFacts {
 public:
  void add(const profile::Recording& chunk);

  // Of the worker that used most at each time. In a long capture a point is the highest of several.
  const std::vector<MemoryPoint>& memory() const { return memory_; }
  std::vector<Finding> findings(int64_t duration_ns) const;

 private:
  struct Spell {
    profile::Saturation worst;
    int64_t duration_ns = 0;
  };

  void add_memory(const profile::Counter& counter);

  std::vector<MemoryPoint> memory_;
  std::map<std::pair<std::string, std::string>, Spell> saturations_;  // by pool and place
  std::vector<Finding> deaths_;
};

}  // namespace hotprobe::analysis
