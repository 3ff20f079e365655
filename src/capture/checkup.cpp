#include "capture/checkup.h"

#include <algorithm>

#include "base/text.h"
#include "capture/engines.h"
#include "session/listener.h"

namespace hotprobe::capture {
namespace {

using runtime::Checkup;
using Status = runtime::Check::Status;

constexpr double kNotableThrottling = 0.05;
constexpr uint64_t kComfortableBytes = 32 << 20;

void check_cpu(const target::Cgroup& cgroup, Checkup& checkup) {
  checkup.quota_cores = cgroup.quota_cores();
  if (!checkup.quota_cores)
    return checkup.pass("cpu quota", fmt::format("none; it may use {:g} CPUs", cgroup.cpu_limit()));
  checkup.pass("cpu quota", fmt::format("{:g} CPUs", *checkup.quota_cores));
  const target::Throttling& seen = checkup.throttling = cgroup.throttling();
  const double share =
      static_cast<double>(seen.throttled_periods) / static_cast<double>(std::max<uint64_t>(1, seen.periods));
  const bool notable = share >= kNotableThrottling;
  checkup.checks.push_back(
      {"throttling", notable ? Status::warning : Status::ok,
       fmt::format("throttled in {:.0f}% of {} periods since it started, for {} in all", share * 100,
                   format_count(static_cast<int64_t>(seen.periods)), format_duration(seen.throttled_ns)),
       notable ? "raise or remove its CPU limit (Kubernetes: resources.limits.cpu)" : ""});
}

void check_memory_headroom(const runtime::Subject& subject, const target::Cgroup& cgroup, Checkup& checkup) {
  const auto& memory = checkup.memory = cgroup.memory();
  if (subject.driver->footprint_bytes == 0) return;
  if (!memory) return checkup.pass("memory headroom", "no limit");
  const std::string detail = fmt::format("{} left of a limit of {}", format_bytes(memory->headroom_bytes()),
                                         format_bytes(memory->limit_bytes));
  if (!checkup.need("memory headroom", check_memory(subject, cgroup), detail)) {
    checkup.engine.clear();
  } else if (memory->headroom_bytes() < kComfortableBytes) {
    checkup.checks.back().status = Status::warning;
  }
}

}  // namespace

Checkup check_up(const Result<runtime::Subject>& subject) {
  if (!subject)
    return {.checks = {{"process", Status::failed, subject.error().message, subject.error().fix}}};
  const target::Cgroup cgroup(subject->process);
  Checkup checkup;
  checkup.pass("process", fmt::format("pid {}: {}", subject->process.pid(), subject->process.command()));
  if (const auto call = session::call_session(subject->process)) checkup.shared_with = call->host;
  if (subject->instance->check(*subject, checkup)) {
    check_cpu(cgroup, checkup);
    check_memory_headroom(*subject, cgroup, checkup);
  }
  return checkup;
}

}  // namespace hotprobe::capture
