#include "capture/launch.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "dotnet/runtime/diagnostics_port.h"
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
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  // The command must not inherit the signals that we ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (keep_stdout_clean) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

  pid_t pid = -1;
  const int error = posix_spawnp(&pid, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_with_code(error, "cannot run " + words.front());
  Launch launch;
  launch.program_ = words.front();
  launch.pid_ = pid;
  return launch;
}

Launch::Launch(Launch&& other) noexcept
    : program_(std::move(other.program_)),
      pid_(std::exchange(other.pid_, -1)),
      descendant_(std::exchange(other.descendant_, std::nullopt)),
      status_(other.status_) {}

Launch::~Launch() {
  if (pid_ < 0) return;
  // A wrapper script may not pass the signal on.
  const auto descendant_runs = [&] { return descendant_ && descendant_->alive(); };
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (descendant_runs()) kill(descendant_->pid(), signal);
    if (!exit_status()) kill(pid_, signal);
    const Deadline deadline = Deadline::after(kTerminateNs);
    while ((!exit_status() || descendant_runs()) && !deadline.passed()) sleep_ns(kLookEveryNs);
  }
}

Result<Subject> Launch::await_subject(const std::function<bool()>& cancelled) {
  std::optional<Deadline> patience;
  for (const Deadline deadline = Deadline::after(kStartNs); !deadline.passed(); sleep_ns(kLookEveryNs)) {
    if (cancelled()) return fail("stopped before {} had started .NET or PHP", program_);
    if (const auto status = exit_status()) {
      return fail("{} {} before a .NET or PHP runtime was there to attach to", program_,
                  describe_exit(*status));
    }
    for (const pid_t pid : family_of(pid_)) {
      auto subject = examine(pid);
      if (!subject) continue;
      if (!patience) patience = Deadline::after(kSocketNs);
      if (!is_ready(*subject, *patience)) break;
      if (auto process = target::Process::open(pid); process && pid != pid_)
        descendant_ = std::move(*process);
      return subject;
    }
  }
  return fail("{} started no .NET or PHP process within {}", program_, format_duration(kStartNs));
}

std::optional<int> Launch::exit_status(int64_t patience_ns) {
  for (const Deadline deadline = Deadline::after(patience_ns); !status_; sleep_ns(kLookEveryNs)) {
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    if (status_ || deadline.passed()) break;
  }
  return status_;
}

void await_readiness(Subject& subject) {
  for (const Deadline patience = Deadline::after(kSocketNs); !is_ready(subject, patience);
       sleep_ns(kMillisecond)) {
    auto maps = subject.process.maps();
    if (!maps || maps->empty()) return;
    subject.maps = std::move(*maps);
  }
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace hotprobe::capture
