#include "reach/process.h"

#include "base/stop_signals.h"
#include "capture/find.h"

namespace hotprobe::reach {

Result<LocalProcess> find_process(const Target& target) {
  if (target.is_device()) return fail_on_device();
  std::optional<capture::Launch> launch;
  if (!target.command.empty()) {
    HP_TRY(capture::Launch started,
           capture::Launch::start(target.drivers, target.command, target.keeps_stdout_clean));
    launch.emplace(std::move(started));
  }
  HP_TRY(runtime::Subject subject,
         launch ? launch->await_subject(stop_requested) : capture::find_subject(target.drivers, target.name));
  HP_CHECK(subject.instance->check_not_suspended(subject));
  return LocalProcess{std::move(launch), std::move(subject)};
}

Result<> check_left_clean(const profile::Recording& last) {
  if (last.cleanup != profile::Cleanup::unconfirmed) return {};
  return fail("could not confirm that process {} is as it was: {}", last.processes.front().pid,
              last.why_unconfirmed());
}

}  // namespace hotprobe::reach
