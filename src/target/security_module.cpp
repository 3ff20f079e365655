#include "target/security_module.h"

#include <linux/capability.h>

#include "base/file.h"
#include "base/text.h"
#include "target/process.h"

namespace hotprobe::target {

std::string security_label(pid_t pid) {
  const std::string label = read_file(fmt::format("/proc/{}/attr/current", pid), 4096).value_or("");
  return printable(trim(label.substr(0, label.find('\0'))));
}

std::string kind_of_process(pid_t pid) {
  const auto read = [&](std::string_view name) {
    return read_file(fmt::format("/proc/{}/{}", pid, name), 1 << 16).value_or("");
  };
  return read("comm") + read("cgroup");
}

std::optional<Error> blame_label(std::string_view ours, std::string_view theirs) {
  constexpr std::string_view kEnforced = " (enforce)";
  if (ours == theirs) return std::nullopt;
  if (ours.ends_with(kEnforced)) {
    const auto profile = [](std::string_view label) { return label.substr(0, label.rfind(" (")); };
    return Error{fmt::format("AppArmor keeps hotprobe's profile {} from its profile {}", profile(ours),
                             profile(theirs)),
                 "run hotprobe unconfined: `--security-opt apparmor=unconfined` in Docker, "
                 "agent.appArmorProfile.type=Unconfined in the chart, or --apparmor-unconfined on a node "
                 "without the agent",
                 EACCES};
  }
  const auto fields = split(ours, ':');  // user, role, type, level
  if (fields.size() < 3 || fields[2] == "spc_t" || fields[2] == "unconfined_t") return std::nullopt;
  return Error{
      fmt::format("SELinux keeps hotprobe's context {} from its context {}", ours, theirs),
      "give hotprobe the type spc_t (on Bottlerocket super_t): `--security-opt label=type:spc_t` in Docker, "
      "agent.seLinuxOptions.type in the chart, or --selinux-type on a node without the agent",
      EACCES};
}

std::optional<Error> blame_yama() {
  const int scope =
      parse_number<int>(trim(read_file("/proc/sys/kernel/yama/ptrace_scope", 16).value_or(""))).value_or(0);
  if (scope == 0 || (scope < 3 && we_have_capability(CAP_SYS_PTRACE))) return std::nullopt;
  return Error{
      fmt::format("Yama refuses it, since kernel.yama.ptrace_scope is {}", scope),
      scope == 3
          ? "that value binds root too, and only a reboot with a lower one lifts it"
          : "run hotprobe as root (in a container, with SYS_PTRACE), or: sysctl kernel.yama.ptrace_scope=0",
      EPERM};
}

}  // namespace hotprobe::target
