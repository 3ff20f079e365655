#include "dotnet/clr/preflight.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "dotnet/clr/memfd_holder.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "target/cgroup.h"
#include "target/threads.h"
#include "wire/clr_protocol.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr int64_t kLeavingNs = 2 * kSecond;
constexpr uint64_t kNeededTasks = 6;

bool has_startup_profiler(const target::Process& process, const target::Environment& environment) {
  const auto enabled = environment.find("CORECLR_ENABLE_PROFILING");
  if (enabled == environment.end() || enabled->second != "1") return false;
  const auto maps = process.maps().value_or(std::vector<target::Mapping>());
  for (const char* name : {"CORECLR_PROFILER_PATH_64", "CORECLR_PROFILER_PATH"}) {
    const auto path = environment.find(name);
    if (path == environment.end()) continue;
    return std::ranges::any_of(maps,
                               [&](const auto& m) { return base_name(m.path) == base_name(path->second); });
  }
  return false;
}

bool has_probe_thread(const target::Process& process) {
  return std::ranges::any_of(target::list_task_ids(process), [&](uint32_t id) {
    const auto task = target::read_task(process, id);
    return task && task->stat.name == wire::kProbeThreadName;
  });
}

}  // namespace

Result<> check_profiling_allowed(const target::Process& process, const runtime::Runtime& runtime) {
  if (runtime.deployment == runtime::Deployment::native_aot) {
    return fail_with_fix(
        fmt::format("process {} is a NativeAOT program, which cannot load a profiler", process.pid()),
        "use --engine perf", ErrorKind::wrong_engine);
  }
  if (runtime.major == 1 || runtime.major == 2) {
    return fail_with_fix(fmt::format("process {} runs .NET Core {}, to which no profiler can attach",
                                     process.pid(), runtime.version),
                         "run it on .NET Core 3.1 or later");
  }
  const auto environment = process.environment().value_or(target::Environment());
  // The runtime itself lets a profiler attach in spite of this.
  if (const auto setting = runtime::switched_off_by(environment, "EnableDiagnostics_Profiler")) {
    return fail_with_fix(
        fmt::format("the owner of process {} turned profiling off with {}", process.pid(), *setting),
        "restart it without " + *setting);
  }
  if (runtime.major > 0 && runtime.major < 6 && has_startup_profiler(process, environment)) {
    return other_profiler_loaded(process);
  }
  return {};
}

bool is_attached(const runtime::Runtime& runtime, std::span<const target::Mapping> maps) {
  return std::ranges::any_of(maps, [&](const target::Mapping& mapping) {
    const bool is_ring = mapping.path.starts_with("/memfd:") && mapping.path.ends_with(kRingName);
    return is_ring || (!runtime.musl && is_probe_file(mapping.path));
  });
}

Result<> check_not_attached(const target::Process& process, const runtime::Runtime& runtime,
                            std::span<const target::Mapping> maps) {
  if (!is_attached(runtime, maps)) return {};
  for (const Deadline deadline = Deadline::after(kLeavingNs); !deadline.passed();) {
    if (target::Journal::find_owner(process) && has_probe_thread(process)) return already_attached(process);
    sleep_ns(50 * kMillisecond);
    HP_TRY(const auto now, process.maps());
    if (!is_attached(runtime, now)) return {};
  }
  // With nobody at the other end, only a target that does not run keeps the probe.
  if (target::is_held(process)) return target::no_answer_from(process);
  if (has_probe_thread(process)) return already_attached(process);
  return fail_with_fix(
      fmt::format("process {} still has an earlier probe loaded, switched off", process.pid()),
      "use --engine perf", ErrorKind::wrong_engine);
}

Result<> check_signal_free(const target::Process& process) {
  if (process.handles_signal(SIGPROF)) return signal_taken(process);
  return {};
}

Result<> check_thread_room(const target::Process& process) {
  const auto spare = target::Cgroup(process).spare_tasks();
  if (!spare || *spare >= kNeededTasks) return {};
  return fail_with_fix(fmt::format("process {} may start only {} more threads, and the probe takes two",
                                   process.pid(), *spare),
                       "raise its pids limit, or use --engine perf", ErrorKind::wrong_engine);
}

Result<std::string> check_loadable(const target::Process& process, std::span<const Place> places) {
  if (places.empty()) return nowhere_to_load(process, "it has no writable folder");
  if (const auto place = std::ranges::find(places, true, &Place::executable); place != places.end()) {
    return place->path;
  }
  if (const auto rights = MemfdHolder::check_rights(process); !rights) {
    return nowhere_to_load(process, "its writable folders are all noexec, and " + rights.error().message);
  }
  return "memory (memfd), as its writable folders are all noexec";
}

Failure already_attached(const target::Process& process) {
  const auto owner = target::Journal::find_owner(process);
  return Failure(Error{.message = fmt::format("process {} is already being profiled by another hotprobe{}",
                                              process.pid(), owner ? fmt::format(" (pid {})", *owner) : ""),
                       .fix = "wait until that one ends, or stop it",
                       .kind = ErrorKind::busy});
}

Failure signal_taken(const target::Process& process) {
  return fail_with_fix(
      fmt::format("process {} has its own handler for SIGPROF, which the probe needs", process.pid()),
      "use --engine perf", ErrorKind::wrong_engine);
}

Failure other_profiler_loaded(const target::Process& process) {
  return fail_with_fix(
      fmt::format("process {} has another profiler loaded, and before .NET 6 a runtime takes only one",
                  process.pid()),
      "restart it without CORECLR_ENABLE_PROFILING, or use --engine perf", ErrorKind::wrong_engine);
}

Failure nowhere_to_load(const target::Process& process, std::string_view reasons) {
  return fail_with_fix(
      fmt::format("process {} has no place to load the probe from: {}", process.pid(), reasons),
      "give it a writable /tmp without noexec (Kubernetes: an emptyDir volume at /tmp; Docker: "
      "--tmpfs /tmp:exec)");
}

}  // namespace hotprobe::dotnet::clr
