#include "dotnet/eventpipe/command.h"

#include <csignal>

#include "base/bytes.h"
#include "base/forked.h"
#include "dotnet/eventpipe/sdk_commands.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int64_t kStartNs = 30 * kSecond;
constexpr int64_t kBuildNs = 600 * kSecond;
constexpr int64_t kTerminateNs = 5 * kSecond;
constexpr int64_t kLookEveryNs = 50 * kMillisecond;
constexpr int64_t kKeeperExitNs = 500 * kMillisecond;

}  // namespace

Result<std::unique_ptr<SuspendedCommand>> SuspendedCommand::start(const std::vector<std::string>& words,
                                                                  const Options& options,
                                                                  const std::function<bool()>& cancelled) {
  auto command = std::make_unique<SuspendedCommand>();
  HP_CHECK(command->start_keeper(words, options));
  const std::vector<std::string_view> arguments(words.begin(), words.end());
  const int64_t limit_ns = starts_application(arguments) ? kBuildNs : kStartNs;
  for (const Deadline end = Deadline::after(limit_ns);
       !end.passed() && !cancelled() && !command->exit_status();) {
    if (wait_readable(command->channels_.connections.get(), Deadline::after(kLookEveryNs))) return command;
  }
  if (cancelled()) return fail("stopped before {} had started .NET", words.front());
  const auto status = command->exit_status();
  return fail_with_fix(
      status ? fmt::format("{} {} before a .NET runtime had connected", words.front(), describe_exit(*status))
             : fmt::format("no .NET runtime of {} connected within {}", words.front(),
                           format_duration(limit_ns)),
      "only .NET 5 and later, with diagnostics on, can start suspended; start anything else yourself, and "
      "give its pid");
}

Result<> SuspendedCommand::start_keeper(const std::vector<std::string>& words, const Options& options) {
  HP_TRY(auto control, socket_pair());
  HP_TRY(auto connections, socket_pair());
  channels_ = {std::move(control.first), std::move(connections.first)};
  KeeperChannels theirs{std::move(control.second), std::move(connections.second)};
  const auto keep = [&] {
    channels_ = {};
    keep_port(words, {.keep_stdout_clean = options.keep_stdout_clean, .own_session = true},
              std::move(theirs));
    return 0;
  };
  HP_TRY(keeper_,
         ChildProcess::fork("the process that serves the diagnostic port", {0, kKeeperExitNs}, keep));
  theirs = {};
  const Deadline deadline = Deadline::after(kStartNs);
  HP_TRY(const std::string report, receive_exactly(channels_.control.get(), sizeof(KeeperStart), deadline));
  const auto started = ByteReader(report).read<KeeperStart>();
  HP_TRY(std::string text, receive_exactly(channels_.control.get(), started.text_size, deadline));
  if (started.command == 0) return Failure(Error{.message = text, .error_number = started.error_number});
  command_ = started.command;
  port_ = std::move(text);
  return {};
}

Result<Fd> SuspendedCommand::connect(Deadline deadline) {
  if (wait_readable(channels_.connections.get(), deadline)) {
    if (Fd connection = receive_connection(channels_)) return connection;
    return fail("the process that served {} was killed", port_);
  }
  return Failure(Error{.message = name() + " did not connect again: it has exited, or is hung or paused",
                       .error_number = ETIMEDOUT});
}

std::optional<int> SuspendedCommand::exit_status(int64_t timeout_ns) {
  const int control = channels_.control.get();
  if (status_ || !wait_readable(control, Deadline::after(timeout_ns))) return status_;
  const auto status = receive_exactly(control, sizeof(int), Deadline::after(kSecond));
  keeper_lost_ = !status;
  if (status) status_ = ByteReader(*status).read<int>();
  return status_;
}

SuspendedCommand::~SuspendedCommand() {
  // The whole group, because a wrapper script may not pass a signal on.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (command_ == 0 || exit_status()) break;
    if (keeper_lost_) {
      kill(-command_, signal);
      for (const Deadline end = Deadline::after(kTerminateNs); kill(-command_, 0) == 0 && !end.passed();)
        sleep_ns(kLookEveryNs);
    } else if (send_all(channels_.control.get(), std::string(1, static_cast<char>(signal)),
                        Deadline::after(0))) {
      exit_status(kTerminateNs);
    }
  }
}

}  // namespace hotprobe::dotnet::eventpipe
