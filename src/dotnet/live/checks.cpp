#include "dotnet/live/checks.h"

#include <linux/capability.h>

#include "dotnet/clr/preflight.h"
#include "dotnet/live/perf_map_file.h"
#include "dotnet/objects/clr.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/runtime/suspension.h"
#include "perf/event.h"

namespace hotprobe::dotnet::live {
namespace {

using hotprobe::runtime::Checkup;
using Status = hotprobe::runtime::Check::Status;

constexpr int64_t kCheckTimeoutNs = 3 * kSecond;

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

class Doctor {
 public:
  Doctor(const Subject& subject, const runtime::Runtime& found, Checkup& checkup)
      : subject_(subject), process_(subject.process), found_(found), checkup_(checkup) {}

  bool run() {
    checkup_.pass("runtime",
                  fmt::format(".NET {}, {}{}", found_.version.empty() ? "of unknown version" : found_.version,
                              runtime::to_string(found_.deployment), found_.musl ? ", musl" : ""));
    checkup_.pass("access", describe_access(process_));
    if (const Result<> started = runtime::check_not_suspended(process_); !started)
      return checkup_.need("started", started, "");
    check_probe();
    check_perf();
    const bool has_jit = found_.deployment != runtime::Deployment::native_aot;
    const bool is_readable = has_jit && found_.major >= 6 && check_memory();
    if (!has_socket_ && perf_works_ && is_readable)
      checkup_.pass("method names", "they come from the process's memory");
    if (!has_socket_ && perf_works_ && has_jit && !is_readable) check_names();
    if (!checkup_.obstacle) {
      checkup_.engine = kProbeEngine;
      checkup_.outlook = "work, with the probe: cpu and wall time";
    } else if (perf_works_ && hotprobe::runtime::another_engine_may_help(*checkup_.obstacle)) {
      checkup_.engine = kPerfEngine;
      checkup_.outlook = "use the perf engine: cpu and wall time";
    }
    return true;
  }

 private:
  void check_probe() {
    has_socket_ = checkup_.need("diagnostics socket", check_socket(process_));
    // A profiler is attached through the socket.
    if (const Result<> allowed = clr::check_profiling_allowed(process_, found_); has_socket_ || !allowed)
      checkup_.need("profiling allowed", allowed, "the runtime takes a profiler");
    if (checkup_.shared_with) {
      checkup_.pass("other hotprobe",
                    fmt::format("pid {} has attached, and shares its probe", *checkup_.shared_with));
    } else if (checkup_.need("other hotprobe", clr::check_not_attached(process_, found_, subject_.maps),
                             "none is attached")) {
      checkup_.need("SIGPROF", clr::check_signal_free(process_), "free");
    }
    checkup_.need("thread limit", clr::check_thread_room(process_), "there is room for the probe's thread");
    checkup_.need("place for the probe", check_staging(process_));
    if (found_.musl) {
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
      checkup_.checks.push_back({"perf engine", checkup_.obstacle ? Status::failed : Status::warning,
                                 reach.error().message, reach.error().fix});
      return;
    }
    checkup_.pass("perf engine", *reach == perf::Reach::kernel_too
                                     ? "it may sample user and kernel code"
                                     : "it may sample user code; kernel code needs CAP_PERFMON");
  }

  bool check_memory() {
    const auto clr = objects::Clr::open(process_, found_);
    if (clr) {
      checkup_.pass("memory", "it tells requests, awaits and lock owners");
    } else {
      checkup_.checks.push_back({"memory", Status::warning,
                                 clr.error().message + ", so dump shows no awaits or lock owners",
                                 clr.error().fix});
    }
    return clr.has_value();
  }

  // For a runtime that cannot be asked for them.
  void check_names() {
    if (const auto file = PerfMapFile::find(process_))
      return checkup_.pass("method names",
                           fmt::format("from {}; precompiled methods will show as their .dll", file->path()));
    checkup_.checks.push_back({"method names", Status::warning,
                               "without the socket, managed methods will have no names: precompiled ones "
                               "show as their .dll, and the rest as [JIT code]",
                               std::string(kPerfMapFix)});
  }

  const Subject& subject_;
  const target::Process& process_;
  const runtime::Runtime& found_;
  Checkup& checkup_;
  bool has_socket_ = false;
  bool perf_works_ = false;
};

}  // namespace

bool add_checks(const Subject& subject, const runtime::Runtime& found, Checkup& checkup) {
  return Doctor(subject, found, checkup).run();
}

}  // namespace hotprobe::dotnet::live
