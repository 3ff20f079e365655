#include "base/child_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#ifndef __GLIBC__
extern char** environ;
#endif

namespace hotprobe {
namespace {

constexpr int64_t kShortestPollNs = 200 * kMicrosecond;
constexpr int64_t kLongestPollNs = 5 * kMillisecond;

// For each thread, so that it needs no lock, which a fork could leave held.
thread_local std::vector<pid_t> abandoned_children;

// Whoever started us may have left SIGCHLD ignored, and the kernel would then discard the exit status.
void keep_exit_statuses() {
  if (struct sigaction now{}; sigaction(SIGCHLD, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
    std::signal(SIGCHLD, SIG_DFL);
}

std::vector<std::string> environment_with(const std::vector<std::string>& added) {
  std::vector<std::string> all = added;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view name = setting.substr(0, setting.find('=') + 1);
    if (std::ranges::none_of(added, [&](const std::string& ours) { return ours.starts_with(name); }))
      all.emplace_back(setting);
  }
  return all;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Result<ChildProcess> ChildProcess::start(const std::vector<std::string>& words, const Options& options) {
  const std::vector<std::string> environment =
      options.isolated ? options.environment : environment_with(options.environment);
  // The command must not inherit the signals that we ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF |
                                            (options.own_session ? POSIX_SPAWN_SETSID : 0) |
                                            (options.own_group ? POSIX_SPAWN_SETPGROUP : 0));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.keep_stdout_clean) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int stream_count = static_cast<int>(options.streams.size());
  for (int number = 0; number < stream_count; ++number) {
    if (options.streams[number] >= 0)
      posix_spawn_file_actions_adddup2(&actions, options.streams[number], number);
  }
#ifdef __GLIBC__
  if (options.isolated)
    posix_spawn_file_actions_addclosefrom_np(&actions, std::max(stream_count, STDERR_FILENO + 1));
#endif
  keep_exit_statuses();

  const std::string& program = options.program.empty() ? words.front() : options.program;
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, program.c_str(), &actions, &attributes, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_with_code(error, "cannot run " + words.front());
  return ChildProcess(pid, options.ending);
}

Result<ChildProcess> ChildProcess::fork(std::string_view what, ChildEnding ending,
                                        const std::function<int()>& body) {
  keep_exit_statuses();
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot start {}", what);
  if (pid > 0) return ChildProcess(pid, ending);
  try {
    _exit(body());
  } catch (...) {
    _exit(1);  // the frames above are the parent's, and their destructors must not run here
  }
}

ChildProcess& ChildProcess::operator=(ChildProcess&& other) noexcept {
  end();
  ending_ = other.ending_;
  status_ = other.status_;
  pid_ = other.release();
  return *this;
}

std::optional<int> ChildProcess::exit_status(int64_t wait_ns) {
  const Deadline deadline = Deadline::after(wait_ns);
  for (int64_t pause_ns = kShortestPollNs; pid_ != 0 && !status_;
       pause_ns = std::min(2 * pause_ns, kLongestPollNs)) {
    // An error means that it was reaped elsewhere.
    if (int status = 0; waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
    if (status_ || deadline.passed()) break;
    sleep_ns(pause_ns);
  }
  return status_;
}

void ChildProcess::signal(int number) {
  if (pid_ != 0 && !exit_status()) kill(pid_, number);
}

void ChildProcess::end() {
  if (pid_ == 0) return;
  reap_abandoned();
  signal(ending_.signal);
  if (ending_.signal == SIGTERM && !exit_status(ending_.wait_ns)) signal(SIGKILL);
  if (!exit_status(ending_.wait_ns)) abandoned_children.push_back(pid_);
  pid_ = 0;
}

void ChildProcess::reap_abandoned() {
  std::erase_if(abandoned_children, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
}

int shell_status(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace hotprobe
