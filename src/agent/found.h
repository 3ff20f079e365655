#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "runtime/driver.h"

namespace hotprobe::agent {

// What is known about a process without the API server.
struct Found {
  pid_t pid = 0;
  pid_t ns_pid = 0;
  uid_t uid = 0;
  pid_t master = 0;  // of a worker of a pool
  uint64_t start_ticks = 0;
  std::string runtime;  // this and the next are Driver::id and Driver::name
  std::string runtime_name;
  std::string version;
  std::string command;
  std::string name;  // of its assembly, script or program
  std::string unit;  // of systemd, without ".service"
  std::string container_id;
  std::string container_name;
  std::string pod_uid;
  std::string host_name;      // in a pod; it is the pod's name unless the pod sets another
  bool has_events = false;    // beyond cpu and wall
  bool is_only_read = false;  // nothing of ours enters it
  bool is_starting = false;   // this and the next as in runtime::Facts
  bool may_leave_master = false;
  bool operator==(const Found&) const = default;
};

// Reads the target's files and memory, so only a child calls it. Nothing if it is another kind of process.
Result<std::optional<Found>> examine_process(runtime::Drivers drivers, pid_t pid);

// From the /etc/hosts that a kubelet gives to each container; empty if there is none.
std::string pod_uid_from_mounts(std::string_view mountinfo);
// The kubelet mounts a file from pods/UID/containers/NAME/ into each container.
std::string container_name_from_mounts(std::string_view mountinfo, std::string_view pod_uid);
std::string unit_from_cgroups(std::string_view cgroups);

}  // namespace hotprobe::agent
