#include "capture/own_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "capture/find.h"
#include "target/orphans.h"

namespace hotprobe::capture {
namespace {

// For an orphan that is about to start a runtime, as after exec("php worker.php &").
constexpr int64_t kOrphanTimeoutNs = 250 * kMillisecond;

std::string find_in_path(const std::string& program) {
  const char* folders = std::getenv("PATH");
  if (program.contains('/') || folders == nullptr) return program;
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, program);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return program;
}

// "php", "php8.2" or "php-fpm".
bool has_followed_name(runtime::Drivers drivers, std::string_view path) {
  const std::string_view name = base_name(path);
  return std::ranges::any_of(drivers, [&](const runtime::Driver* driver) {
    const size_t size = driver->id.size();
    return driver->follows_commands && name.starts_with(driver->id) &&
           (name.size() == size || std::string_view("-0123456789").contains(name[size]));
  });
}

std::optional<target::Process> open_followed(runtime::Drivers drivers, pid_t pid) {
  auto subject = examine(drivers, pid);
  if (!subject || !subject->driver->follows_commands) return std::nullopt;
  return std::move(subject->process);
}

}  // namespace

runtime::Subject with_later_runs(runtime::Subject first, pid_t command_pid) {
  // A server such as FPM runs once, and its figures are in the master.
  if (!first.driver->follows_commands || first.facts().only_supervises || first.process.pid() == command_pid)
    return first;
  auto command = target::Process::open(command_pid);
  if (!command) return first;
  // The limits that count are those of the runtime's container.
  const auto cgroup = first.process.read("cgroup");
  if (cgroup && first.process.alive() && *cgroup != command->read("cgroup").value_or("")) return first;
  first.process = std::move(*command);
  first.master.reset();
  return first;
}

bool is_followed_program(runtime::Drivers drivers, const std::string& program) {
  if (has_followed_name(drivers, program)) return true;
  const Fd file(open(find_in_path(program).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string start(256, '\0');
  if (!file || pread(file.get(), start.data(), start.size(), 0) <= 0 || !start.starts_with("#!"))
    return false;
  std::string_view rest = std::string_view(start).substr(2);
  for (std::string_view line = take_until(rest, '\n'); !trim(line).empty();) {
    if (has_followed_name(drivers, take_word(line))) return true;
  }
  return false;
}

std::vector<pid_t> list_followed_orphans(runtime::Drivers drivers) {
  std::vector<pid_t> pids = target::list_orphan_families();
  std::erase_if(pids, [&](pid_t pid) { return !open_followed(drivers, pid); });
  return pids;
}

bool OrphanWatch::goes_on() {
  // It may also have become another program.
  if (orphan_ && orphan_->alive() && orphan_->read_link("exe").value_or("") == program_) return true;
  const std::vector<pid_t> orphans = target::list_orphan_families();
  for (const pid_t pid : orphans) {
    if (auto process = open_followed(drivers_, pid)) {
      orphan_ = std::move(process);
      program_ = orphan_->read_link("exe").value_or("");
      wait_limit_.reset();
      return true;
    }
  }
  if (!wait_limit_) wait_limit_ = Deadline::after(kOrphanTimeoutNs);
  return !orphans.empty() && !wait_limit_->passed();
}

}  // namespace hotprobe::capture
