#pragma once

#include <sys/types.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace hotprobe::agent {

// Tells which processes need a closer look. It reads only the list of /proc and each `statm`, which takes no
// lock that a process could hold, so it is quick and cannot hang.
class Scanner {
 public:
  explicit Scanner(std::string proc = "/proc") : proc_(std::move(proc)) {}

  struct Changes {
    std::vector<pid_t> to_examine;  // new, running another program, or grown by what could be a runtime
    std::vector<pid_t> gone;
  };
  Changes scan();

  // A target has its runtime already, but another process that gets its pid may look just the same.
  void set_target(pid_t pid, bool is_target);
  size_t known() const { return known_.size(); }
  bool knows(pid_t pid) const { return known_.contains(pid); }

 private:
  struct Known {
    ino_t inode = 0;
    uint64_t code_pages = 0;
    uint64_t pages = 0;  // when it was last examined
    uint64_t seen_in_scan = 0;
    bool is_target = false;
  };

  std::string proc_;
  std::unordered_map<pid_t, Known> known_;
  uint64_t scans_ = 0;
};

}  // namespace hotprobe::agent
