#include "dotnet/eventpipe/command.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/environment.h"
#include "dotnet/ipc/port.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int64_t kStartNs = 30 * kSecond;
constexpr int64_t kTerminateNs = 5 * kSecond;
constexpr size_t kLongestFolder = 70;  // a socket's path has little more room
constexpr const char* kPortsVariable = "DOTNET_DiagnosticPorts";

Result<std::string> make_private_folder() {
  std::string folder = temporary_folder();
  if (!folder.starts_with('/') || folder.size() > kLongestFolder || folder.find_first_of(",;") != folder.npos)
    folder = "/tmp";
  std::string path = folder + "/hotprobe-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a folder in {}", folder);
  return path;
}

// The ports that the user has set stay.
std::string ports_setting(const std::string& port) {
  const std::string ports = environment_variable(kPortsVariable);
  return fmt::format("{}={}{}{}", kPortsVariable, port, ports.empty() ? "" : ";", ports);
}

}  // namespace

Result<std::unique_ptr<SuspendedCommand>> SuspendedCommand::start(const std::vector<std::string>& words,
                                                                  const Options& options,
                                                                  const std::function<bool()>& cancelled) {
  auto command = std::make_unique<SuspendedCommand>();
  HP_TRY(command->folder_, make_private_folder());
  const std::string path = command->folder_ + "/port";
  HP_TRY(command->port_, ipc::listen_on_port(path));
  ChildProcess::Options child{options.keep_stdout_clean, /*own_session=*/true, options.environment};
  child.environment.push_back(ports_setting(path));
  HP_TRY(command->child_, ChildProcess::start(words, child));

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
      "give its pid");
}

SuspendedCommand::~SuspendedCommand() {
  // The whole group, because a wrapper script may not pass a signal on. Until the command is reaped, its
  // number cannot be another group's.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (!child_ || exit_status()) break;
    kill(-child_->pid(), signal);
    exit_status(kTerminateNs);
  }
  port_.reset();
  if (!folder_.empty()) rmdir(folder_.c_str());
}

}  // namespace hotprobe::dotnet::eventpipe
