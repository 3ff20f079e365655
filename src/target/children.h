// The parents and children of processes.
#pragma once

#include <map>
#include <vector>

#include "target/process.h"

namespace hotprobe::target {

// Whether it has loaded no program since it was forked.
bool is_fork(pid_t pid);
// 0 if it is gone.
pid_t parent_of(const Process& process);

// At any depth, whatever they run.
std::vector<pid_t> descendants_of(pid_t pid);
std::vector<pid_t> own_children();

// CONFIG_PROC_CHILDREN. Without it, a ChildLister has to read all of /proc.
bool kernel_lists_children();

// For one look at a tree of processes.
class ChildLister {
 public:
  // Without `all_threads`, only the children of the first thread may be listed, which is quicker.
  explicit ChildLister(bool all_threads);
  std::vector<pid_t> children_of(pid_t pid);

 private:
  bool all_threads_;
  std::map<pid_t, std::vector<pid_t>> by_parent_;
};

}  // namespace hotprobe::target
