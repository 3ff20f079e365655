// The memory of a process over time.
#pragma once

#include "profile/memory.h"

namespace hotprobe::analysis {

struct Level {
  int64_t time_ns = 0;
  uint64_t bytes = 0;
};

// Of the floor of a series, so that garbage which comes and goes does not count.
struct Rise {
  Level from;
  Level to;
  bool is_steady = false;  // it went on from the first third to the second, and from that to the last

  uint64_t bytes() const { return to.bytes > from.bytes ? to.bytes - from.bytes : 0; }
  double bytes_per_second() const;
};

// In fixed memory: in a long capture a level is the lowest of several.
class Series {
 public:
  void add(Level level);
  const std::vector<Level>& levels() const { return levels_; }
  // It needs three levels.
  Rise rise() const;
  // From the first level to the last.
  uint64_t gain() const;

 private:
  std::vector<Level> levels_;
  size_t width_ = 1;  // how many of those that were added a level stands for
  size_t in_last_ = 0;
};

class MemoryCourse {
 public:
  void add(const profile::Recording& chunk);

  // As last seen.
  const std::optional<profile::ResidentMemory>& latest() const { return latest_; }
  uint64_t most_in_container_bytes() const { return most_in_container_bytes_; }
  const Series& resident() const { return resident_; }
  const Series& part(profile::MemoryPart part) const { return parts_[part]; }
  // What the heap held after each collection; where there are none, as in PHP, what it has handed out.
  const Series& live_heap() const { return live_heap_; }
  // The same after full collections alone.
  const Series& fully_collected() const { return fully_collected_; }
  // What has outlived collections of young objects.
  uint64_t promoted_bytes() const { return promoted_bytes_; }

 private:
  void add_counter(const profile::Counter& counter);

  std::optional<profile::ResidentMemory> latest_;
  uint64_t most_in_container_bytes_ = 0;
  Series resident_;
  std::array<Series, profile::kMemoryParts> parts_;
  Series live_heap_;
  Series fully_collected_;
  uint64_t promoted_bytes_ = 0;
};

}  // namespace hotprobe::analysis
