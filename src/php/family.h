// A process and those of its descendants that may run PHP for it, followed as they come and go.
#pragma once

#include <map>
#include <vector>

#include "php/detect.h"

namespace hotprobe::php {

enum class Reach : uint8_t {
  workers,      // the children of a server, and forks at any depth
  descendants,  // of a command that we started, whatever programs lie in between, and its orphans
};

class Family {
 public:
  // The arguments must outlive it.
  Family(const target::Process& root, const Runtime& runtime, Reach reach)
      : root_(root), runtime_(runtime), reach_(reach) {}

  // Asks those that have had children, and the others from time to time.
  void update(int64_t now_ns);
  // Whether update() is cheap, and likely to find a newcomer.
  bool is_lively(int64_t now_ns) const;

  // The parent of each; 0 for the root.
  const std::map<pid_t, pid_t>& parents() const { return parents_; }

 private:
  struct Relative {
    int64_t met_ns = 0;
    int64_t next_review_ns = 0;
    bool belongs = false;
    bool has_had_children = false;
  };

  const target::Process& root_;
  const Runtime& runtime_;
  Reach reach_;
  std::map<pid_t, Relative> relatives_;  // also the children that do not belong
  std::map<pid_t, pid_t> parents_;
  int64_t last_birth_ns_ = 0;
};

}  // namespace hotprobe::php
