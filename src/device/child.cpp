#include "device/child.h"

#include <fcntl.h>

#include <csignal>

#include "base/fd.h"

namespace hotprobe::device {

Result<Child> Child::start(const std::vector<std::string>& command, const std::string& variable,
                           Output output) {
  ChildProcess::Options options{.keep_stdout_clean = output == Output::to_stderr};
  if (!variable.empty()) options.environment = {variable};
  const Fd nowhere(output == Output::discarded ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1);
  if (nowhere) options.streams.assign(3, nowhere.get());
  HP_TRY(const ChildProcess process, ChildProcess::start(command, options));
  return Child(process);
}

Child::~Child() {
  if (!process_ || process_->exit_status()) return;
  kill(process_->pid(), SIGTERM);
  if (!process_->exit_status(5 * kSecond)) process_->kill_and_reap();
}

std::optional<int> Child::exit_status(Deadline deadline) {
  const auto status = process_ ? process_->exit_status(deadline.remaining_ns()) : std::nullopt;
  return status ? std::optional(shell_status(*status)) : std::nullopt;
}

}  // namespace hotprobe::device
