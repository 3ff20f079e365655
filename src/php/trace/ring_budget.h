// The memory of a ring is charged to the process that writes it. This shares out what the processes can
// spare.
#pragma once

#include <map>
#include <set>

#include "php/trace/shared_file.h"
#include "target/cgroup.h"

namespace hotprobe::php::trace {

// A quarter of what is left of the group's memory limit, or of the machine's memory if that is less.
uint64_t spare_bytes(const target::Cgroup& cgroup);

class RingBudget {
 public:
  static constexpr uint64_t kUsualBytes = 8 << 20;

  // Where memory allows, each ring gets kUsualBytes, or its part of `burst_bytes` if that is more.
  explicit RingBudget(uint64_t burst_bytes) : burst_bytes_(burst_bytes) {}

  // A file must be removed before it goes.
  void add(SharedFile& file, const target::Process& process);
  void remove(SharedFile& file);
  // Looks again at what is left.
  void review();
  // Whether a ring has had less than the usual room.
  bool was_short() const { return was_short_; }

 private:
  struct Group {
    target::Cgroup cgroup;
    uint64_t spare_bytes = 0;
    std::set<SharedFile*> files;
  };

  void share_out();

  uint64_t burst_bytes_;
  std::map<std::string, Group> groups_;  // by /proc/PID/cgroup
  bool was_short_ = false;
};

}  // namespace hotprobe::php::trace
