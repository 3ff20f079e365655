#include "capture/checkup.h"

#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "capture/engines.h"
#include "capture/perf_map_file.h"
#include "capture/php_extension_check.h"
#include "dotnet/clr/preflight.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/runtime/suspension.h"
#include "perf/event.h"
#include "php/pool.h"
#include "php/sampler.h"
#include "php/threads.h"
#include "target/turn.h"

namespace hotprobe::capture {
namespace {

namespace clr = dotnet::clr;
namespace runtime = dotnet::runtime;
using Status = Check::Status;

constexpr int64_t kCheckTimeoutNs = 3 * kSecond;
constexpr double kNotableThrottling = 0.05;
constexpr uint64_t kComfortableBytes = 32 << 20;

Result<std::string> check_socket(const target::Process& process) {
  const Deadline deadline = Deadline::after(kCheckTimeoutNs);
  HP_TRY(auto port, runtime::DiagnosticsPort::find(process, deadline));
  HP_CHECK(port.ping(deadline));
  return port.path() + " answers";
}

Result<std::string> check_staging(const target::Process& process) {
  const auto environment = process.environment().value_or(target::Environment());
  HP_TRY(const auto places, clr::find_places(process, runtime::temporary_folder(process, environment)));
  HP_TRY(const std::string route, clr::check_loadable(process, places));
  return "the probe would be loaded from " + route;
}

std::string describe_access(const target::Process& process) {
  const std::string user =
      fmt::format("uid {}, gid {}", process.credentials().uid, process.credentials().gid);
  if (process.shares_namespace("mnt")) return "it runs as " + user + ", in our own mount namespace";
  const bool may_enter =
      target::we_have_capability(CAP_SYS_ADMIN) && target::we_have_capability(CAP_SYS_CHROOT);
  return may_enter
             ? "the attacher would enter its namespaces as " + user
             : fmt::format("it runs as {}, and would be reached through /proc/{}/root", user, process.pid());
}

Result<> outcome_of(const Result<const php::Layout*>& layout) {
  return layout ? Result<>() : Failure(layout.error());
}

std::string describe_php(const php::Runtime& runtime) {
  return runtime.sapi.empty() ? runtime.name() : runtime.name() + ", " + runtime.sapi;
}

Result<std::string> check_interpreters(const Subject& subject) {
  size_t processes = 0;
  size_t threads = 0;
  for (const pid_t pid : php::list_members(subject.process, *subject.php(), subject.is_master())) {
    const auto worker = php::open_worker(pid, *subject.php());
    if (!worker) continue;
    ++processes;
    threads += php::ThreadFinder().find(worker->process, worker->runtime).size();
  }
  if (subject.is_master())
    return fmt::format("it stands for its workers, now {}, and for later ones", processes);
  if (threads == 0) return fail("found no thread that runs PHP");
  if (subject.master) return fmt::format("one worker; its master, {}, stands for them all", *subject.master);
  return fmt::format("{} thread{} PHP", threads, threads == 1 ? " runs" : "s run");
}

class Doctor {
 public:
  explicit Doctor(const Subject& subject) : subject_(subject), process_(subject.process), cgroup_(process_) {}

  Checkup run() {
    pass("process", fmt::format("pid {}: {}", process_.pid(), process_.command()));
    if (subject_.php() != nullptr) {
      check_php(*subject_.php());
    } else {
      check_dotnet(*subject_.dotnet());
    }
    return std::move(checkup_);
  }

 private:
  void check_php(const php::Runtime& found) {
    if (need("runtime", outcome_of(php::layout_of(found.build)), describe_php(found)) &&
        need("access", outcome_of(php::check_readable(process_, found)),
             "its memory can be read; nothing is loaded into it")) {
      need("interpreters", check_interpreters(subject_));
      checkup_.checks.push_back(check_php_extension(process_));
    }
    check_cpu();
    checkup_.memory = cgroup_.memory();
    if (!obstacle_) checkup_.engine = php::kEngineName;
  }

  void check_dotnet(const runtime::Runtime& found) {
    pass("runtime", fmt::format(".NET {}, {}{}", found.version.empty() ? "of unknown version" : found.version,
                                runtime::to_string(found.deployment), found.musl ? ", musl" : ""));
    pass("access", describe_access(process_));
    // Every other check would only show a consequence of this.
    if (const Result<> started = runtime::check_not_suspended(process_); !started) {
      need("started", started, "");
      return;
    }
    check_probe();
    check_perf();
    if (!has_socket_ && perf_works_ && found.deployment != runtime::Deployment::native_aot) check_names();
    check_cpu();
    check_memory_headroom();
    checkup_.engine = !obstacle_ ? "probe" : perf_works_ && perf_may_help(*obstacle_) ? "perf" : "";
  }

  void pass(std::string name, std::string detail) {
    checkup_.checks.push_back({std::move(name), Status::ok, std::move(detail)});
  }

  bool need(std::string name, const Result<std::string>& result) {
    if (result) {
      pass(std::move(name), *result);
      return true;
    }
    checkup_.checks.push_back({std::move(name), Status::failed, result.error().message, result.error().fix});
    if (!obstacle_ || !perf_may_help(result.error())) obstacle_ = result.error();
    return false;
  }

  bool need(std::string name, const Result<>& result, const std::string& detail) {
    return need(std::move(name), result ? Result<std::string>(detail) : Failure(result.error()));
  }

  void check_probe() {
    const target::Turn turn = target::Turn::claim(process_);  // an agent makes way, as it would for `record`
    has_socket_ = need("diagnostics socket", check_socket(process_));
    // A profiler is attached through the socket.
    if (const Result<> allowed = clr::check_profiling_allowed(process_, *subject_.dotnet());
        has_socket_ || !allowed)
      need("profiling allowed", allowed, "the runtime takes a profiler");
    if (need("other hotprobe", clr::check_not_attached(process_, *subject_.dotnet(), subject_.maps),
             "none is attached")) {
      need("SIGPROF", clr::check_signal_free(process_), "free");
    }
    need("thread limit", clr::check_thread_room(process_), "there is room for the probe's thread");
    need("place for the probe", check_staging(process_));
    if (subject_.dotnet()->musl) {
      checkup_.checks.push_back(
          {"unloading", Status::warning,
           "musl cannot unmap a library: one inert copy of the probe stays, and is reused"});
    }
  }

  // Only a warning while the probe can be used.
  void check_perf() {
    const Result<perf::Reach> reach = perf::check_access(process_);
    perf_works_ = reach.has_value();
    if (!reach) {
      checkup_.checks.push_back({"perf engine", obstacle_ ? Status::failed : Status::warning,
                                 reach.error().message, reach.error().fix});
      return;
    }
    pass("perf engine", *reach == perf::Reach::kernel_too
                            ? "it may sample user and kernel code"
                            : "it may sample user code; kernel code needs CAP_PERFMON");
  }

  // For a runtime that cannot be asked for them.
  void check_names() {
    if (const auto file = PerfMapFile::find(process_))
      return pass("method names",
                  fmt::format("from {}; precompiled methods will show as their .dll", file->path()));
    checkup_.checks.push_back({"method names", Status::warning,
                               "without the socket, managed methods will have no names: precompiled ones "
                               "show as their .dll, and the rest as [JIT code]",
                               std::string(kPerfMapFix)});
  }

  void check_cpu() {
    checkup_.quota_cores = cgroup_.quota_cores();
    if (!checkup_.quota_cores)
      return pass("cpu quota", fmt::format("none; it may use {:g} CPUs", cgroup_.cpu_limit()));
    pass("cpu quota", fmt::format("{:g} CPUs", *checkup_.quota_cores));
    const target::Throttling& seen = checkup_.throttling = cgroup_.throttling();
    const double share = static_cast<double>(seen.throttled_periods) /
                         static_cast<double>(std::max<uint64_t>(1, seen.periods));
    const bool notable = share >= kNotableThrottling;
    checkup_.checks.push_back(
        {"throttling", notable ? Status::warning : Status::ok,
         fmt::format("throttled in {:.0f}% of {} periods since it started, for {} in all", share * 100,
                     format_count(static_cast<int64_t>(seen.periods)), format_duration(seen.throttled_ns)),
         notable ? "raise or remove its CPU limit (Kubernetes: resources.limits.cpu)" : ""});
  }

  void check_memory_headroom() {
    const auto& memory = checkup_.memory = cgroup_.memory();
    if (!memory) return pass("memory headroom", "no limit");
    const std::string detail = fmt::format("{} left of a limit of {}", format_bytes(memory->headroom_bytes()),
                                           format_bytes(memory->limit_bytes));
    if (need("memory headroom", check_memory(subject_, cgroup_), detail) &&
        memory->headroom_bytes() < kComfortableBytes) {
      checkup_.checks.back().status = Status::warning;
    }
  }

  const Subject& subject_;
  const target::Process& process_;
  target::Cgroup cgroup_;
  Checkup checkup_;
  std::optional<Error> obstacle_;
  bool has_socket_ = false;
  bool perf_works_ = false;
};

}  // namespace

bool Checkup::ok() const {
  return std::ranges::count(checks, Status::failed, &Check::status) == 0;
}

Checkup check_up(const Result<Subject>& subject) {
  if (!subject)
    return {.checks = {{"process", Status::failed, subject.error().message, subject.error().fix}}};
  return Doctor(*subject).run();
}

}  // namespace hotprobe::capture
