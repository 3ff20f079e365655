#include "capture/own_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "php/family.h"

namespace hotprobe::capture {
namespace {

std::string find_in_path(const std::string& program) {
  const char* folders = std::getenv("PATH");
  if (program.contains('/') || folders == nullptr) return program;
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, program);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return program;
}

bool is_php_name(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.starts_with("php") && (name.size() == 3 || std::string_view("-0123456789").contains(name[3]));
}

}  // namespace

bool is_own_command(const target::Process& process) {
  return php::parent_of(process) == getpid();
}

Subject with_later_runs(Subject first, pid_t command_pid) {
  // FPM and Apache run once, and their figures are in the master.
  if (first.php() == nullptr || first.php()->only_supervises() || first.process.pid() == command_pid)
    return first;
  auto command = target::Process::open(command_pid);
  if (!command) return first;
  // The limits that count are those of PHP's container.
  const auto cgroup = first.process.read("cgroup");
  if (cgroup && first.process.alive() && *cgroup != command->read("cgroup").value_or("")) return first;
  first.process = std::move(*command);
  first.master.reset();
  return first;
}

bool names_php(const std::string& program) {
  if (is_php_name(program)) return true;
  const Fd file(open(find_in_path(program).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string start(256, '\0');
  if (!file || pread(file.get(), start.data(), start.size(), 0) <= 0 || !start.starts_with("#!"))
    return false;
  std::string_view rest = std::string_view(start).substr(2);
  for (std::string_view line = take_until(rest, '\n'); !trim(line).empty();) {
    if (is_php_name(take_word(line))) return true;
  }
  return false;
}

}  // namespace hotprobe::capture
