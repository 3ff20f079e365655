#include "capture/launch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "dotnet/runtime/diagnostics_port.h"
#include "php/orphans.h"
#include "php/threads.h"

namespace hotprobe::capture {
namespace {

constexpr int64_t kStartNs = 30 * kSecond;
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

std::vector<pid_t> php_among_orphans() {
  std::vector<pid_t> pids = php::list_orphan_families();
  std::erase_if(pids, [](pid_t pid) {
    const auto subject = examine(pid);
    return !subject || subject->php() == nullptr;
  });
  return pids;
}

// The socket opens while the runtime is still setting itself up. Once it has loaded assemblies, it is done.
bool is_ready(const Subject& subject, Deadline patience) {
  using dotnet::runtime::Deployment;
  if (subject.php() != nullptr) return php::has_started(subject.process, *subject.php()) || patience.passed();
  if (subject.dotnet()->deployment == Deployment::native_aot || patience.passed()) return true;
  if (subject.dotnet()->deployment == Deployment::single_file) {
    return dotnet::runtime::DiagnosticsPort::find(subject.process, Deadline::after(kSecond)).has_value();
  }
  return std::ranges::any_of(subject.maps, [](const target::Mapping& mapping) {
    return mapping.path.ends_with(".dll") && !mapping.path.ends_with("/System.Private.CoreLib.dll");
  });
}

}  // namespace

Result<Launch> Launch::start(const std::vector<std::string>& words, bool keep_stdout_clean) {
  Launch launch;
  launch.program_ = words.front();
  php::adopt_orphans();
  // The destructor ends it, together with the runtimes that it has started.
  HP_TRY(launch.child_,
         ChildProcess::start(words, {.ending = {0, 0}, .keep_stdout_clean = keep_stdout_clean}));
  php::set_own_command(launch.child_.pid());
  return launch;
}

std::vector<pid_t> Launch::processes() {
  std::vector<pid_t> pids = exit_status() ? std::vector<pid_t>() : family_of(child_.pid());
  std::ranges::copy(php_among_orphans(), std::back_inserter(pids));
  return pids;
}

Launch::~Launch() {
  if (!child_) return;
  // A wrapper script may not pass the signal on.
  std::vector<target::Process> runtimes;
  for (const pid_t pid : processes()) {
    if (pid == child_.pid() || (descendant_ && pid == descendant_->pid())) continue;
    // FPM and Apache end their own workers.
    if (auto subject = examine(pid); subject && !(subject->master && subject->php()->only_supervises()))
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

Result<Subject> Launch::await_subject(const std::function<bool()>& cancelled) {
  std::optional<Deadline> patience;
  php::OrphanWatch orphans;
  for (const Deadline deadline = Deadline::after(kStartNs); !deadline.passed(); sleep_ns(kLookEveryNs)) {
    if (cancelled()) return fail("stopped before {} had started .NET or PHP", program_);
    if (const auto status = exit_status(); status && !orphans.runs_php()) {
      return fail("{} {} before a .NET or PHP runtime was there to attach to", program_,
                  describe_exit(*status));
    }
    for (const pid_t pid : processes()) {
      auto subject = examine(pid);
      if (!subject) continue;
      if (!patience) patience = Deadline::after(kSocketNs);
      if (!is_ready(*subject, *patience)) break;
      if (auto process = target::Process::open(pid); process && pid != child_.pid())
        descendant_ = std::move(*process);
      // Only PHP is followed, and an attach to .NET has children of its own to wait for.
      if (subject->php() == nullptr) php::stop_adopting_orphans();
      return subject;
    }
  }
  return fail("{} started no .NET or PHP process within {}", program_, format_duration(kStartNs));
}

void await_readiness(Subject& subject) {
  for (const Deadline patience = Deadline::after(kSocketNs); !is_ready(subject, patience);
       sleep_ns(kMillisecond)) {
    auto maps = subject.process.maps();
    if (!maps || maps->empty()) return;
    subject.maps = std::move(*maps);
  }
}

}  // namespace hotprobe::capture
