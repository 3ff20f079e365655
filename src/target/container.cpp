#include "target/container.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

constexpr size_t kIdDigits = 64;
constexpr std::string_view kHexDigits = "0123456789abcdef";

bool is_hex_id(std::string_view text) {
  return text.size() == kIdDigits && text.find_first_not_of(kHexDigits) == std::string_view::npos;
}

// "ID", "docker-ID.scope", "cri-containerd:ID".
std::string_view container_id_in(std::string_view folder) {
  if (folder.contains("conmon")) return {};  // the monitor beside a container
  if (folder.ends_with(".scope")) folder.remove_suffix(6);
  const std::string_view id = folder.substr(folder.find_last_of("-:") + 1);
  return is_hex_id(id) ? id : std::string_view();
}

// "podUID", or "kubepods-burstable-podUID.slice" with underscores for dashes.
std::string pod_uid_in(std::string_view folder) {
  const size_t at = folder.rfind("pod");
  if (at == std::string_view::npos) return {};
  folder.remove_prefix(at + 3);
  std::string uid(folder.substr(0, folder.find_first_not_of("0123456789abcdef-_")));
  std::ranges::replace(uid, '_', '-');
  return uid.size() == 36 || uid.size() == 32 ? uid : std::string();
}

std::string docker_name(const std::string& id) {
  const std::string config =
      read_file("/var/lib/docker/containers/" + id + "/config.v2.json", 1 << 22).value_or("");
  constexpr std::string_view kKey = R"("Name":"/)";
  const size_t at = config.find(kKey);
  if (at == std::string::npos) return {};
  std::string_view rest = std::string_view(config).substr(at + kKey.size());
  return valid_utf8(take_until(rest, '"'));
}

// Plain runc, LXC and systemd-nspawn name the cgroup after the container.
std::string own_cgroup_name(std::span<const CgroupMembership> groups) {
  const auto ours = parse_cgroups(read_file("/proc/self/cgroup", 1 << 20).value_or(""));
  for (const CgroupMembership& group : groups) {
    if (std::ranges::count(ours, group.path, &CgroupMembership::path) > 0) continue;
    const std::string_view name = base_name(group.path);
    if (!name.empty() && name != "..") return valid_utf8(name);
  }
  return {};
}

}  // namespace

bool Container::matches(std::string_view wanted) const {
  if (wanted.empty() || id.empty()) return false;
  // kubectl prints ids as containerd://ID.
  if (const size_t at = wanted.find("://"); at != std::string_view::npos) wanted.remove_prefix(at + 3);
  return wanted == id || (wanted == name && !name.empty()) ||
         (wanted.size() >= 4 && is_hex_id(id) && id.starts_with(to_lower(wanted)));
}

std::string Container::short_name() const {
  return !name.empty() ? name : is_hex_id(id) ? id.substr(0, 12) : id;
}

Container container_from_cgroups(std::span<const CgroupMembership> groups) {
  Container container;
  for (const CgroupMembership& group : groups) {
    for (const std::string_view folder : split(group.path, '/')) {
      if (const std::string_view id = container_id_in(folder); !id.empty()) container.id = id;
      if (std::string uid = pod_uid_in(folder); !uid.empty()) container.pod_uid = std::move(uid);
    }
    if (!container.id.empty()) break;
  }
  return container;
}

Container find_container(const Process& process) {
  const auto groups = parse_cgroups(process.read("cgroup").value_or(""));
  Container container = container_from_cgroups(groups);
  if (!container.id.empty()) {
    container.name = docker_name(container.id);
  } else if (!process.shares_namespace("mnt")) {
    // A systemd service with a private /tmp has its own mounts too, and is no container.
    std::string name = own_cgroup_name(groups);
    if (!name.ends_with(".service") || !process.shares_namespace("pid")) container.id = std::move(name);
  }
  return container;
}

}  // namespace hotprobe::target
