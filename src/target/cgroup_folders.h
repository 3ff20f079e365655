// Finds the folders of a process's control groups, also from inside a container that has a view of its own.
#pragma once

#include <string>
#include <vector>

#include "target/process.h"

namespace hotprobe::target {

// Where below a mount's root a group lies. Both paths are as our cgroup namespace has them, which writes ".."
// for each level above its own root, and so does not tell the names of those.
struct GroupPlace {
  size_t unnamed_levels = 0;
  std::vector<std::string> names;  // below those
};
std::optional<GroupPlace> place_below(std::string_view mount_root, std::string_view group_path);

class CgroupFolders {
 public:
  explicit CgroupFolders(const Process& process);
  // The process's own group first, and then as many of its parents as are in sight.
  std::vector<Fd> of(const std::string& controller);

 private:
  struct View {
    RootFs root;
    std::vector<Mount> mounts;
  };
  // Ours, the first process's, or the target's. Null if it cannot be had.
  const View* view(size_t index);

  const Process& process_;
  std::vector<CgroupMembership> members_;
  std::vector<std::optional<View>> views_;
};

// Empty if the group lacks it.
std::string read_control(const Fd& group, const char* name);

}  // namespace hotprobe::target
