#include "dotnet/eventpipe/command.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "dotnet/ipc/port.h"

#ifndef __GLIBC__
extern char** environ;
#endif

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int64_t kStartNs = 30 * kSecond;
constexpr int64_t kTerminateNs = 5 * kSecond;
constexpr int64_t kLookEveryNs = 5 * kMillisecond;
constexpr size_t kLongestFolder = 70;  // a socket's path has little more room
constexpr std::string_view kPortsVariable = "DOTNET_DiagnosticPorts";

Result<std::string> make_private_folder() {
  const char* own = std::getenv("TMPDIR");
  std::string folder = own != nullptr ? own : "";
  if (!folder.starts_with('/') || folder.size() > kLongestFolder || folder.find_first_of(",;") != folder.npos)
    folder = "/tmp";
  std::string path = folder + "/hotprobe-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a folder in {}", folder);
  return path;
}

std::vector<std::string> environment_with(std::vector<std::string> added, const std::string& port) {
  const char* ports = std::getenv(std::string(kPortsVariable).c_str());
  const bool has_ports = ports != nullptr && *ports != '\0';
  added.push_back(
      fmt::format("{}={}{}{}", kPortsVariable, port, has_ports ? ";" : "", has_ports ? ports : ""));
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

Result<std::unique_ptr<SuspendedCommand>> SuspendedCommand::start(const std::vector<std::string>& words,
                                                                  const Options& options,
                                                                  const std::function<bool()>& cancelled) {
  auto command = std::make_unique<SuspendedCommand>();
  HP_TRY(command->folder_, make_private_folder());
  const std::string path = command->folder_ + "/port";
  HP_TRY(command->port_, ipc::ListeningPort::open(path));
  HP_CHECK(command->spawn(words, options, path));

  const auto runtime = command->port_->await_runtime(
      Deadline::after(kStartNs), [&] { return cancelled() || command->exit_status().has_value(); });
  if (runtime) {
    command->runtime_pid_ = static_cast<pid_t>(runtime->pid);
    return command;
  }
  if (cancelled()) return fail("stopped before {} had started .NET", words.front());
  const auto status = command->exit_status();
  return fail_with_fix(
      status ? fmt::format("{} {} before a .NET runtime had connected", words.front(), describe_exit(*status))
             : fmt::format("no .NET runtime of {} connected within {}", words.front(),
                           format_duration(kStartNs)),
      "only .NET 5 and later, with diagnostics on, can start suspended; start anything else yourself, and "
      "give "
      "its pid");
}

Result<> SuspendedCommand::spawn(const std::vector<std::string>& words, const Options& options,
                                 const std::string& port) {
  const std::vector<std::string> environment = environment_with(options.environment, port);
  // The command must not inherit the signals that we ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.keep_stdout_clean) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

  pid_t pid = -1;
  const int error = posix_spawnp(&pid, words.front().c_str(), &actions, &attributes,
                                 pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_with_code(error, "cannot run " + words.front());
  pid_ = pid;
  return {};
}

SuspendedCommand::~SuspendedCommand() {
  // The whole group, because a wrapper script may not pass a signal on. Until the command is reaped, its
  // number cannot be another group's.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (pid_ < 0 || exit_status()) break;
    kill(-pid_, signal);
    exit_status(kTerminateNs);
  }
  port_.reset();
  if (!folder_.empty()) rmdir(folder_.c_str());
}

std::optional<int> SuspendedCommand::exit_status(int64_t patience_ns) {
  for (const Deadline deadline = Deadline::after(patience_ns); !status_; sleep_ns(kLookEveryNs)) {
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    if (status_ || deadline.passed()) break;
  }
  return status_;
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace hotprobe::dotnet::eventpipe
