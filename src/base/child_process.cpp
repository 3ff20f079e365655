#include "base/child_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"

#ifndef __GLIBC__
extern char** environ;
#endif

namespace hotprobe {
namespace {

constexpr int64_t kLookEveryNs = 5 * kMillisecond;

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
  const std::vector<std::string> environment = environment_with(options.environment);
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
  for (int number = 0; const int stream : options.streams)
    posix_spawn_file_actions_adddup2(&actions, stream, number++);
  // Whoever started us may have left SIGCHLD ignored, and the kernel would then discard the exit status.
  if (struct sigaction now{}; sigaction(SIGCHLD, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
    signal(SIGCHLD, SIG_DFL);

  pid_t pid = -1;
  const int error = posix_spawnp(&pid, words.front().c_str(), &actions, &attributes,
                                 pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_with_code(error, "cannot run " + words.front());
  return ChildProcess(pid);
}

std::optional<int> ChildProcess::exit_status(int64_t patience_ns) {
  for (const Deadline deadline = Deadline::after(patience_ns); !status_; sleep_ns(kLookEveryNs)) {
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    if (status_ || deadline.passed()) break;
  }
  return status_;
}

void ChildProcess::kill_and_reap() {
  if (!exit_status()) kill(pid_, SIGKILL);
  wait();
}

int ChildProcess::wait() {
  int status = status_.value_or(0);
  while (!status_ && waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  status_ = status;
  return status;
}

int shell_status(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace hotprobe
