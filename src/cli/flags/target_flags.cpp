#include "cli/flags/target_flags.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/messages.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "dotnet/ipc/port.h"
#ifndef HOTPROBE_PORTABLE
#include "reach/pods.h"
#endif

namespace hotprobe::cli {

void TargetFlags::add_target_to(Command& to, bool has_devices) {
  to.optional_argument("TARGET", name,
                       fmt::format("A PID, name/NAME, container/ID{}; or end the line with -- COMMAND",
                                   has_devices ? ", android/PACKAGE or ios/DEVICE" : ""));
  to.trailing_command(command);
}

void TargetFlags::add_spellings_to(Command& to) {
  to.option("-p,--process-id,--pid", "PID", process_id, "The same as the target PID");
  to.option("--name", "NAME", process_name, "The same as the target name/NAME");
}

void TargetFlags::add_device_options_to(Command& to) {
  to.option("--device", "SERIAL", device.serial, "The Android device, if there are several");
  to.option("--device-port", "PORT", device.port, 1, UINT16_MAX,
            "The port that the app on a device was built for (default 9000)");
  to.option("--runtime-timeout", "TIME", device_timeout, "How long to wait for the app on a device");
}

void TargetFlags::add_options_to(Command& to) {
  add_spellings_to(to);
  to.option("--diagnostic-port,--dport", "PATH[,connect]", port,
            "Listen on this socket for a runtime, or connect to it");
  to.flag("--resume-runtime", resume, "Let a suspended runtime start (default true)");
  add_device_options_to(to);
}

bool TargetFlags::names_any() const {
  return !(name + process_id + process_name + port + router + kube.selector).empty() || !command.empty();
}

bool TargetFlags::names_file() const {
  if (name.empty() || parse_number<uint64_t>(trim(name))) return false;
  struct stat status{};
  if (stat(name.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) return true;
  return !names_pods() &&
         std::ranges::none_of(std::array{"name/", "container/", "android/", "ios/"},
                              [&](const char* kind) { return to_lower(name).starts_with(kind); });
}

std::string TargetFlags::default_output() const {
  std::string stem = "hotprobe-";
  if (names_pods()) stem += fmt::format("{}-", base_name(name));
  if (!kube.selector.empty()) stem += "pods-";
  stem += format_time(unix_ns(), "%Y%m%d-%H%M%S");
  std::string path = stem + ".hotprobe";
  if (access(path.c_str(), F_OK) == 0) path = fmt::format("{}-{}.hotprobe", stem, getpid());
  return path;
}

std::vector<std::string> TargetFlags::words(const std::string& pod) const {
  std::vector<std::string> all;
  if (!pod.empty()) all = {"pod/" + pod};
  if (pod.empty() && !(name + process_id).empty()) all = {name + process_id};
  const std::string none;
  for (const auto& [flag, value] : {std::pair{"--name", &process_name},
                                    {"--diagnostic-port", &port},
                                    {"--device", &device.serial},
                                    {"--selector", pod.empty() ? &kube.selector : &none},
                                    {"--namespace", &kube.space},
                                    {"--container", &kube.container},
                                    {"--process", &kube.process},
                                    {"--context", &kube.context}}) {
    if (!value->empty()) all.insert(all.end(), {flag, *value});
  }
  return all;
}

Result<reach::Target> TargetFlags::target(runtime::Drivers drivers, bool keeps_stdout_clean) const {
  reach::Target target{.name = !process_name.empty() ? "name/" + process_name
                               : process_id.empty()  ? name
                                                     : process_id,
                       .command = command,
                       .port = port,
                       .router = to_lower(trim(router)),
                       .device = device,
                       .resumes = resume,
                       .startup = startup,
                       .keeps_stdout_clean = keeps_stdout_clean,
                       .drivers = drivers};
  if (namespace_hint_) HP_CHECK(choose_pods(target));
  std::vector<std::string> given;
  if (!name.empty()) given.push_back("the target " + name);
  if (!process_id.empty()) given.push_back("-p " + process_id);
  if (!process_name.empty()) given.push_back("--name " + process_name);
  if (!port.empty()) given.emplace_back("--diagnostic-port");
  if (!router.empty()) given.emplace_back("--dsrouter");
  if (!command.empty()) given.emplace_back("-- COMMAND");
  if (!names_any())
    return fail_usage(
        "name a target: a PID, name/NAME, container/ID, or -- COMMAND (hotprobe ps lists the processes)");
  if (given.size() > 1) return fail_usage("give either {} or {}, not both", given[0], given[1]);
  if (!process_id.empty() && parse_number<int>(trim(process_id)).value_or(0) <= 0)
    return fail_usage("-p takes a process id, not '{}'", process_id);
  constexpr std::array<std::string_view, 4> kProfiles{"android", "android-emu", "ios", "ios-sim"};
  if (!router.empty() && std::ranges::count(kProfiles, target.router) == 0)
    return fail_usage("--dsrouter takes android, android-emu, ios or ios-sim, not '{}'", router);
  if (!port.empty()) HP_CHECK(dotnet::ipc::parse_port_address(port));
  if (!target.is_device() && (!device.serial.empty() || device.port != 0 || !device_timeout.empty()))
    return fail_usage("--device, --device-port and --runtime-timeout go with android/PACKAGE or ios/DEVICE");
  if (!device_timeout.empty()) {
    const Result<int64_t> timeout_ns = parse_duration(device_timeout);
    if (!timeout_ns) return fail_usage("--runtime-timeout: {}", timeout_ns.error().message);
    target.device.timeout_ns = *timeout_ns;
  }
  if (startup && command.empty() && !target.is_endpoint_only())
    return fail_usage(
        "--startup needs a process that has not started: -- COMMAND, --diagnostic-port or a device");
  return target;
}

#ifdef HOTPROBE_PORTABLE

void TargetFlags::add_pod_options_to(Command& /*to*/, bool /*with_letters*/, std::string /*row_hint*/) {}
bool TargetFlags::names_pods() const {
  return false;
}
Result<> TargetFlags::choose_pods(reach::Target& /*target*/) const {
  return {};
}

#else

void TargetFlags::add_pod_options_to(Command& to, bool with_letters, std::string row_hint) {
  const auto add = [&](const std::string& letter, const std::string& flag, const char* value_name,
                       std::string& value, const std::string& help) {
    const bool lettered = with_letters && !letter.empty() && !to.has_option(letter);
    to.option(lettered ? letter + "," + flag : flag, value_name, value, "Kubernetes: " + help);
  };
  add("-n", "--namespace", "NAME", kube.space, "the namespace of the TARGET pod/NAME or deploy/NAME");
  add("-c", "--container", "NAME", kube.container, "the container (default: the one with .NET or PHP)");
  add("-l", "--selector", "LABELS", kube.selector, "all pods with these labels, such as app=shop");
  add("", "--process", "PID|TEXT", kube.process, "the process, in a container with several");
  add("", "--context", "NAME", kube.context, "kubectl's context");
  add("", "--image", "IMAGE", kube.image, "hotprobe's image, for a node without an agent");
  add("", "--agent-namespace", "NAME", kube.agent_space, "where the agents are, or may be started");
  add("", "--selinux-type", "TYPE", kube.selinux_type, "for a pod that hotprobe starts, such as spc_t");
  to.flag("--apparmor-unconfined", kube.is_unconfined, "Kubernetes: such a pod has no AppArmor profile");
  to.extend_help("TARGET", "container/ID", ", pod/NAME, deploy/NAME");
  namespace_hint_ = std::move(row_hint);
}

bool TargetFlags::names_pods() const {
  return kube::Target::parse(name).has_value();
}

Result<> TargetFlags::choose_pods(reach::Target& target) const {
  if (!names_pods() && kube.selector.empty()) {
    for (const auto& [flag, value] : {std::pair{"--namespace", &kube.space},
                                      {"--container", &kube.container},
                                      {"--process", &kube.process},
                                      {"--context", &kube.context},
                                      {"--image", &kube.image},
                                      {"--selinux-type", &kube.selinux_type},
                                      {"--agent-namespace", &kube.agent_space}}) {
      if (value->empty()) continue;
      return fail_usage("{} goes with pod/NAME, deploy/NAME or --selector{}", flag,
                        value == &kube.space ? namespace_hint_.value_or("") : "");
    }
    return {};
  }
  if ((!names_pods() && !name.empty()) || !(process_id + process_name + port).empty() || !command.empty())
    return fail_usage("name either pods or another target, not both");
  if (startup) return fail_usage("--startup cannot start a pod anew");
  const auto given_or = [](const std::string& value, const char* variable) {
    return value.empty() ? environment_variable(variable) : value;
  };
  reach::Pods pods{
      kube::Kubectl(kube.context),
      {kube::Target::parse(name).value_or(kube::Target()), kube.space, kube.selector, kube.container},
      {given_or(kube.agent_space, "HOTPROBE_AGENT_NAMESPACE"), given_or(kube.image, "HOTPROBE_IMAGE"),
       print_notice, stop_requested, kube.selinux_type, kube.is_unconfined},
      kube.process};
  if (pods.hosts.image.empty()) pods.hosts.image = "localhost/hotprobe:" HOTPROBE_VERSION;
  HP_CHECK(pods.selection.check());
  HP_CHECK(pods.hosts.check());
  target.is_several = pods.is_several();
  target.pods = std::make_shared<reach::Pods>(std::move(pods));
  return {};
}

#endif

}  // namespace hotprobe::cli
