#include "capture/launch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "capture/find.h"
#include "capture/own_command.h"
#include "target/orphans.h"

namespace hotprobe::capture {
namespace {

constexpr int64_t kStartNs = 30 * kSecond;
constexpr int64_t kBuildNs = 600 * kSecond;
constexpr int64_t kSocketNs = 500 * kMillisecond;
constexpr int64_t kTerminateNs = 5 * kSecond;
constexpr int64_t kLookEveryNs = 5 * kMillisecond;

// `root` first. Parents have lower pids than their children, except when the numbers wrap; a later look
// copes.
std::vector<pid_t> family_of(pid_t root) {
  std::vector<pid_t> family{root};
  for (const pid_t pid : target::list_pids()) {
    if (pid <= root) continue;
    const auto process = target::Process::open(pid);
    const auto stat = process ? target::parse_stat(process->read("stat").value_or("")) : std::nullopt;
    if (stat && std::ranges::count(family, static_cast<pid_t>(stat->parent)) > 0) family.push_back(pid);
  }
  return family;
}

bool is_ready(const runtime::Subject& subject, Deadline wait_limit) {
  return wait_limit.passed() || subject.instance->is_ready(subject);
}

}  // namespace

Result<Launch> Launch::start(runtime::Drivers drivers, const std::vector<std::string>& words,
                             bool keep_stdout_clean) {
  Launch launch;
  launch.drivers_ = drivers;
  launch.program_ = words.front();
  target::adopt_orphans();
  // The destructor ends it, together with the runtimes that it has started.
  HP_TRY(launch.child_,
         ChildProcess::start(words, {.ending = {0, 0}, .keep_stdout_clean = keep_stdout_clean}));
  target::set_own_command(launch.child_.pid());
  return launch;
}

std::vector<pid_t> Launch::processes() {
  std::vector<pid_t> pids = exit_status() ? std::vector<pid_t>() : family_of(child_.pid());
  std::ranges::copy(list_followed_orphans(drivers_), std::back_inserter(pids));
  return pids;
}

Launch::~Launch() {
  if (!child_) return;
  // A wrapper script may not pass the signal on.
  std::vector<target::Process> runtimes;
  for (const pid_t pid : processes()) {
    if (pid == child_.pid() || (descendant_ && pid == descendant_->pid())) continue;
    // A server such as FPM ends its own workers.
    if (auto subject = examine(drivers_, pid);
        subject && !(subject->master && subject->facts().only_supervises))
      runtimes.push_back(std::move(subject->process));
  }
  if (descendant_) runtimes.push_back(std::move(*descendant_));
  const auto any_runs = [&] {
    return !exit_status() || std::ranges::any_of(runtimes, &target::Process::alive);
  };
  for (const int signal : {SIGTERM, SIGKILL}) {
    // The command first, or a loop would go on to its next run.
    child_.signal(signal);
    for (const target::Process& runtime : runtimes) {
      if (runtime.alive()) kill(runtime.pid(), signal);
    }
    for (const Deadline deadline = Deadline::after(kTerminateNs); any_runs() && !deadline.passed();)
      sleep_ns(kLookEveryNs);
  }
}

Result<runtime::Subject> Launch::await_subject(const std::function<bool()>& cancelled) {
  std::optional<Deadline> wait_limit;
  OrphanWatch orphans(drivers_);
  const std::string names = names_of(drivers_);
  bool is_building = false;
  const int64_t start_ns = monotonic_ns();
  const auto limit_ns = [&] { return is_building ? kBuildNs : kStartNs; };
  for (; monotonic_ns() - start_ns < limit_ns(); sleep_ns(is_building ? 10 * kLookEveryNs : kLookEveryNs)) {
    if (cancelled()) return fail("stopped before {} had started {}", program_, names);
    if (const auto status = exit_status(); status && !orphans.goes_on()) {
      return fail("{} {} before a {} runtime was there to attach to", program_, describe_exit(*status),
                  names);
    }
    for (const pid_t pid : processes()) {
      auto subject = examine(drivers_, pid);
      if (!subject) continue;
      is_building = is_building || subject->facts().starts_application;
      if (is_building && subject->facts().is_tool) continue;
      // A tool that exits or calls exec between the reads of its maps and its arguments passes for the
      // application, but only once.
      if (is_building) subject = examine(drivers_, pid);
      if (!subject) continue;
      if (!wait_limit) wait_limit = Deadline::after(kSocketNs);
      if (!is_ready(*subject, *wait_limit)) break;
      if (auto process = target::Process::open(pid); process && pid != child_.pid())
        descendant_ = std::move(*process);
      // An engine that does not follow orphans may have children of its own to wait for.
      if (!subject->driver->follows_commands) target::stop_adopting_orphans();
      return subject;
    }
  }
  return fail("{} started no {} process within {}", program_, names, format_duration(limit_ns()));
}

void await_readiness(runtime::Subject& subject) {
  for (const Deadline wait_limit = Deadline::after(kSocketNs); !is_ready(subject, wait_limit);
       sleep_ns(kMillisecond)) {
    auto maps = subject.process.maps();
    if (!maps || maps->empty()) return;
    subject.maps = std::move(*maps);
  }
}

}  // namespace hotprobe::capture
