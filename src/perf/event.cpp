#include "perf/event.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "target/threads.h"

namespace hotprobe::perf {
namespace {

constexpr size_t kLargestProcFile = 64 << 20;

int paranoid_level() {
  const auto text = read_file("/proc/sys/kernel/perf_event_paranoid", 64);
  return parse_number<int>(trim(text.value_or(""))).value_or(2);
}

bool under_seccomp_filter() {
  return target::find_field(read_file("/proc/self/status", kLargestProcFile).value_or(""), "Seccomp:") == "2";
}

}  // namespace

perf_event_attr software_event(uint64_t config) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.size = sizeof attributes;
  attributes.config = config;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

Result<Fd> open_event(const perf_event_attr& attributes, int subject, int cpu) {
  perf_event_attr copy = attributes;  // the kernel may write to it
  Fd event(static_cast<int>(syscall(SYS_perf_event_open, &copy, subject, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return fail_errno("perf_event_open");
  return event;
}

Failure explain_refusal(const target::Process& process, const Error& error) {
  const auto because = [&](const std::string& cause, std::string fix) {
    return Failure(Error{fmt::format("perf events cannot sample process {}: {}", process.pid(), cause),
                         std::move(fix), error.error_number});
  };
  switch (error.error_number) {
    case ESRCH:
      return process.explain(error);
    case EMFILE:
      return because("they need a descriptor for each thread on each CPU, and the limit is lower",
                     "raise the hard limit (ulimit -Hn)");
    case ENOSYS:
    case ENOENT:
    case ENODEV:
      return because("this kernel or sandbox does not provide them",
                     "run it on a kernel with CONFIG_PERF_EVENTS");
    case EACCES:
    case EPERM:
      break;
    default:
      return because(error.message, "");
  }
  if (open_event(software_event(PERF_COUNT_SW_DUMMY), 0, -1)) {
    return because(fmt::format("it runs as uid {}, and hotprobe as uid {} without the right to observe it",
                               process.credentials().uid, geteuid()),
                   "run hotprobe as root, or give it CAP_PERFMON and CAP_SYS_PTRACE");
  }
  if (const int level = paranoid_level(); level > 2 && !target::we_have_capability(CAP_SYS_ADMIN)) {
    return because(fmt::format("kernel.perf_event_paranoid is {}", level),
                   "run hotprobe as root with CAP_SYS_ADMIN, or: sysctl kernel.perf_event_paranoid=2");
  }
  return because(under_seccomp_filter() ? "a seccomp filter forbids hotprobe to call perf_event_open"
                                        : "a security policy forbids hotprobe to call perf_event_open",
                 "run hotprobe on the host, or give its container CAP_PERFMON (Docker: --cap-add PERFMON; "
                 "the Helm chart: agent.extraCapabilities)");
}

Result<Reach> check_access(const target::Process& process) {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_CPU_CLOCK);
  Result<Fd> event = fail_with_code(ESRCH, "no thread");
  // The main thread can end before the others.
  for (const uint32_t tid : target::list_task_ids(process)) {
    attributes.exclude_kernel = 0;
    if (open_event(attributes, static_cast<int>(tid), -1)) return Reach::kernel_too;
    attributes.exclude_kernel = 1;
    event = open_event(attributes, static_cast<int>(tid), -1);
    if (event) return Reach::user_code;
    if (event.error().error_number != ESRCH) break;
  }
  return explain_refusal(process, event.error());
}

std::vector<int> usable_cpus(const target::Process& process) {
  using CpuSets = std::array<cpu_set_t, 8>;  // one holds only 1,024 CPUs
  CpuSets all{};
  for (const uint32_t tid : target::list_task_ids(process)) {
    CpuSets own{};
    if (sched_getaffinity(static_cast<pid_t>(tid), sizeof own, own.data()) == 0)
      CPU_OR_S(sizeof all, all.data(), all.data(), own.data());
  }
  std::vector<int> cpus;
  for (size_t cpu = 0; cpu < sizeof all * 8; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof all, all.data())) cpus.push_back(static_cast<int>(cpu));
  return cpus;
}

}  // namespace hotprobe::perf
