#include "dotnet/runtime/suspension.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/runtime/detect.h"
#include "target/threads.h"

namespace hotprobe::dotnet::runtime {
namespace {

constexpr int64_t kStillNs = kSecond;
constexpr int64_t kLongestLookNs = 10 * kSecond;
constexpr int64_t kLookEveryNs = 20 * kMillisecond;
constexpr size_t kLongestAddress = 200;

std::string setting(const target::Environment& environment, const std::string& name) {
  for (const char* prefix : {"DOTNET_", "COMPlus_"}) {
    if (const auto found = environment.find(prefix + name); found != environment.end()) return found->second;
  }
  return "";
}

// On a full machine, a runtime that is starting can take long, but it does not sleep.
bool stays_unstarted(const target::Process& process) {
  const Deadline end = Deadline::after(kLongestLookNs);
  for (Deadline still = Deadline::after(kStillNs); !still.passed(); sleep_ns(kLookEveryNs)) {
    const auto stat = target::parse_stat(process.read("stat").value_or(""));
    if (!stat || stat->state == 'T' || end.passed() || has_started(process)) return false;
    if (stat->state != 'S') still = Deadline::after(kStillNs);
  }
  return true;
}

}  // namespace

std::vector<SuspendingPort> parse_suspending_ports(std::string_view value) {
  std::vector<SuspendingPort> ports;
  for (std::string_view text : split(value, ';')) {
    const std::string_view address = take_until(text, ',');
    std::optional<bool> suspends;
    std::optional<bool> listens;
    // Of tags that contradict each other, the first counts.
    for (const std::string_view written : split(text, ',')) {
      const std::string tag = to_lower(written);
      if (!suspends && (tag == "suspend" || tag == "nosuspend")) suspends = tag == "suspend";
      if (!listens && (tag == "listen" || tag == "connect")) listens = tag == "listen";
    }
    if (!trim(address).empty() && suspends.value_or(true))
      ports.push_back({std::string(address), listens.value_or(false)});
  }
  return ports;
}

// The wait comes before the finalizer thread and the core library. A single-file app maps no such file, and
// old runtimes do not name their threads.
bool has_started(const target::Process& process) {
  if (std::ranges::any_of(target::list_task_ids(process), [&](uint32_t id) {
        return target::read_task_name(process, id) == ".NET Finalizer";
      }))
    return true;
  const auto maps = process.maps();
  if (!maps) return true;
  const auto found = detect(process, *maps);
  return !found || found->deployment == Deployment::native_aot || (found->major > 0 && found->major < 5) ||
         std::ranges::any_of(*maps, [](const auto& mapping) {
           return mapping.path.ends_with("/System.Private.CoreLib.dll");
         });
}

Result<> check_not_suspended(const target::Process& process, Resumes resumes) {
  const auto environment = process.environment().value_or(target::Environment());
  const std::vector<SuspendingPort> ports = parse_suspending_ports(setting(environment, "DiagnosticPorts"));
  const bool by_default_port =
      resumes == Resumes::nothing &&
      parse_number<int>(trim(setting(environment, "DefaultDiagnosticPortSuspend")), 16).value_or(0) != 0;
  if ((ports.empty() && !by_default_port) || !stays_unstarted(process)) return {};

  const std::string state =
      fmt::format("process {} is suspended, and has run no managed code", process.pid());
  if (ports.empty()) {
    return fail_with_fix(
        state + ": DOTNET_DefaultDiagnosticPortSuspend makes it wait until a tool resumes it",
        fmt::format("resume it with hotprobe collect {}, or restart it without that setting", process.pid()));
  }
  const auto shown = [](const SuspendingPort& port) {
    return printable(valid_utf8(port.address.substr(0, kLongestAddress)));
  };
  const SuspendingPort& first = ports.front();
  return fail_with_fix(
      fmt::format(
          "{}: DOTNET_DiagnosticPorts makes it wait until a tool at {} resumes it{}", state, shown(first),
          ports.size() > 1 ? ", and one at " + shown(ports[1]) + (ports.size() > 2 ? ", ..." : "") : ""),
      fmt::format("start that tool, or hotprobe collect --diagnostic-port {0}{1}; or restart it with "
                  "DOTNET_DiagnosticPorts={0},nosuspend{2}",
                  shown(first), first.runtime_listens ? ",connect" : "",
                  first.runtime_listens ? ",listen" : ""));
}

}  // namespace hotprobe::dotnet::runtime
