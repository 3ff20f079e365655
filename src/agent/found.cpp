#include "agent/found.h"

#include "base/text.h"
#include "capture/find.h"

namespace hotprobe::agent {
namespace {

constexpr size_t kMaxNameBytes = 200;

std::string as_name(std::string_view text) {
  return printable(trim(text).substr(0, kMaxNameBytes)).substr(0, kMaxNameBytes);
}

}  // namespace

std::string pod_uid_from_mounts(std::string_view mountinfo) {
  for (const target::Mount& mount : target::parse_mountinfo(mountinfo)) {
    const auto parts = split(mount.root, '/');  // .../pods/UID/etc-hosts
    if (mount.point == "/etc/hosts" && parts.size() > 2 && parts.back() == "etc-hosts" &&
        parts[parts.size() - 3] == "pods")
      return as_name(parts[parts.size() - 2]);
  }
  return {};
}

std::string container_name_from_mounts(std::string_view mountinfo, std::string_view pod_uid) {
  const std::string folder = fmt::format("/{}/containers/", pod_uid);
  for (const target::Mount& mount : target::parse_mountinfo(mountinfo)) {
    const size_t at = mount.root.find(folder);
    if (at == std::string::npos) continue;
    std::string_view rest = std::string_view(mount.root).substr(at + folder.size());
    return as_name(take_until(rest, '/'));
  }
  return {};
}

std::string unit_from_cgroups(std::string_view cgroups) {
  constexpr std::string_view kSuffix = ".service";
  for (const target::CgroupMembership& group : target::parse_cgroups(cgroups)) {
    const std::string_view unit = base_name(group.path);
    if (unit.ends_with(kSuffix) && !unit.starts_with("user@"))
      return as_name(unit.substr(0, unit.size() - kSuffix.size()));
  }
  return {};
}

Result<std::optional<Found>> examine_process(runtime::Drivers drivers, pid_t pid) {
  const auto subject = capture::examine(drivers, pid);
  if (!subject) {
    const int cause = subject.error().error_number;
    if (cause == 0 || cause == ESRCH || cause == ENOENT) return std::nullopt;
    return Failure(subject.error());
  }
  const target::Process& process = subject->process;
  const runtime::Facts& facts = subject->facts();
  Found found{.pid = pid,
              .ns_pid = process.ns_pid(),
              .uid = process.credentials().uid,
              .master = subject->master.value_or(0),
              .start_ticks = process.start_ticks(),
              .runtime = std::string(subject->driver->id),
              .runtime_name = std::string(subject->driver->name),
              .version = facts.version,
              .command = process.command(),
              .name = as_name(subject->short_name()),
              .unit = unit_from_cgroups(process.read("cgroup").value_or("")),
              .container_id = subject->container.id,
              .container_name = as_name(subject->container.name),
              .pod_uid = subject->container.pod_uid,
              .has_events = subject->instance->events() != nullptr,
              .is_only_read = subject->driver->footprint_bytes == 0,
              .is_starting = facts.is_starting,
              .may_leave_master = facts.may_leave_master};
  if (found.pod_uid.empty() && found.container_id.empty()) return found;
  const std::string mounts = process.read("mountinfo").value_or("");
  // Seen from a cgroup namespace in the same pod, the cgroup's path names only the container.
  if (found.pod_uid.empty()) found.pod_uid = pod_uid_from_mounts(mounts);
  if (found.pod_uid.empty()) return found;
  found.container_name = container_name_from_mounts(mounts, found.pod_uid);
  if (const auto root = process.root())
    found.host_name = as_name(root->read_file("/etc/hostname", 256).value_or(""));
  return found;
}

}  // namespace hotprobe::agent
