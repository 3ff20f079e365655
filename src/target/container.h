#pragma once

#include <span>
#include <string>

#include "target/process.h"

namespace hotprobe::target {

// All empty for a process on the host.
struct Container {
  std::string id;
  std::string name;  // Docker's name for it, where its files can be read
  std::string pod_uid;

  // By its name, its id, or the first four or more digits of the id.
  bool matches(std::string_view wanted) const;
  std::string short_name() const;
};

// Finds the ids that Docker, containerd, CRI-O and Podman put into cgroup paths.
Container container_from_cgroups(std::span<const CgroupMembership> groups);

Container find_container(const Process& process);

}  // namespace hotprobe::target
