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
  // A glance is the cheaper one. It passes over the processes that were listed long ago, and over those
  // that were never listed before, most of which are gone by the next.
  enum class Depth : uint8_t { scan, glance };
  Changes scan(Depth depth = Depth::scan);

  // A target has its runtime already, but another process that gets its pid may look just the same.
  void set_target(pid_t pid, bool is_target);
  size_t known() const;
  bool knows(pid_t pid) const;

 private:
  struct Known {
    ino_t inode = 0;
    uint64_t code_pages = 0;
    uint64_t pages = 0;  // when it was last examined; 0 before, and for a kernel thread
    uint64_t first_listing = 0;
    uint64_t last_listing = 0;
    bool is_target = false;
  };

  std::string proc_;
  std::unordered_map<pid_t, Known> known_;
  uint64_t listings_ = 0;
};

}  // namespace hotprobe::agent
